"""Turns the decisions of many environments into n-step transitions."""

from typing import NamedTuple

import numpy as np

from common.messages import transition_dtype


class Step(NamedTuple):
    """One decision, with a row for each environment. Observations are stacks of frame numbers.

    Where an episode ended, the `next_` fields describe its last observation, not the reset.
    """

    observation: np.ndarray
    action: np.ndarray
    q: np.ndarray
    version: np.ndarray
    reward: np.ndarray
    survival: np.ndarray
    """The factor on future value: 0 after termination, under 1 after a near miss, else 1."""
    closes: np.ndarray
    """Whether an n-step window must end with this decision."""
    next_observation: np.ndarray
    next_action: np.ndarray
    next_value: np.ndarray
    played: np.ndarray
    """False where the environment spent the step resetting itself."""


class NStepAdder:
    def __init__(self, n_step: int, gamma: float) -> None:
        self._n_step = n_step
        self._gamma = gamma
        self._steps: list[Step] = []

    def add(self, step: Step) -> None:
        self._steps.append(step)

    def drain(self, final: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Returns the complete transitions, and their TD errors from the actor's Q-values.

        A final drain also returns the rest, with their windows truncated as if by a time limit.
        """
        steps = Step(*map(np.stack, zip(*self._steps, strict=True)))  # (decisions, envs, ...)
        decisions, envs = steps.action.shape
        count = decisions if final else max(0, decisions - self._n_step + 1)
        self._steps = self._steps[count:]

        closes, discounts = steps.closes, self._gamma * steps.survival
        closes[-1] = True
        env = np.arange(envs)
        last = np.repeat(np.arange(count), envs).reshape(count, envs)  # each window's last step
        reward, discount = steps.reward[:count].astype(float), discounts[:count].copy()
        for _ in range(self._n_step - 1):
            grows = ~closes[last, env]
            last += grows
            reward += grows * discount * steps.reward[last, env]
            discount[grows] *= discounts[last, env][grows]

        transitions = np.empty(last.shape, transition_dtype(steps.observation.shape[-1]))
        transitions["reward"], transitions["discount"] = reward, discount
        for field in ("observation", "action", "version"):
            transitions[field] = getattr(steps, field)[:count]
        for field in ("next_observation", "next_action"):
            transitions[field] = getattr(steps, field)[last, env]
        errors = reward + discount * steps.next_value[last, env] - steps.q[:count]
        if not (played := steps.played[:count]).all():
            transitions, errors = transitions[played], errors[played]
        return transitions.ravel(), errors.astype(np.float32).ravel()
