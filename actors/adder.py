"""Turns the decisions of many games into n-step transitions."""

from typing import NamedTuple

import numpy as np

from common.messages import transition_dtype


class Step(NamedTuple):
    """One decision, with a row for each game. Observations are stacks of frame numbers.

    Where an episode ended, the `next_` fields are of its last observation, not of the reset.
    """

    observation: np.ndarray
    action: np.ndarray
    q: np.ndarray
    version: np.ndarray
    reward: np.ndarray
    survival: np.ndarray
    """The share of the future that counts: 0 after a death, and 1 after a mere cut-off."""
    closes: np.ndarray
    """Whether a window must end with this decision."""
    next_observation: np.ndarray
    next_action: np.ndarray
    next_value: np.ndarray


class NStepAdder:
    def __init__(self, n_step: int, gamma: float) -> None:
        self._n_step = n_step
        self._gamma = gamma
        self._steps: list[Step] = []

    def add(self, step: Step) -> None:
        self._steps.append(step)

    def drain(self, final: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The transitions that are complete, and their TD errors by the actor's own Q-values.

        A final drain also gives the rest, with windows cut short as if by a time limit.
        """
        steps = Step(*map(np.stack, zip(*self._steps, strict=True)))  # each (decisions, games, ...)
        decisions, games = steps.action.shape
        count = decisions if final else max(0, decisions - self._n_step + 1)
        self._steps = self._steps[count:]

        closes, discounts = steps.closes, self._gamma * steps.survival
        closes[-1] = True
        game = np.arange(games)
        last = np.repeat(np.arange(count), games).reshape(count, games)  # of each window so far
        reward, discount = steps.reward[:count].astype(float), discounts[:count].copy()
        for _ in range(self._n_step - 1):
            grows = ~closes[last, game]
            last += grows
            reward += grows * discount * steps.reward[last, game]
            discount[grows] *= discounts[last, game][grows]

        transitions = np.empty(last.shape, transition_dtype(steps.observation.shape[-1]))
        transitions["reward"], transitions["discount"] = reward, discount
        for field in ("observation", "action", "version"):
            transitions[field] = getattr(steps, field)[:count]
        for field in ("next_observation", "next_action"):
            transitions[field] = getattr(steps, field)[last, game]
        errors = reward + discount * steps.next_value[last, game] - steps.q[:count]
        return transitions.ravel(), errors.astype(np.float32).ravel()
