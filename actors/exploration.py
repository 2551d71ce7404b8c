"""Epsilon-greedy exploration, with a different epsilon in each environment."""

import numpy as np

from common.config import ExploreConfig
from common.spec import MASKED, Spec

GOLDEN_RATIO = (5**0.5 - 1) / 2


class EpsilonGreedy:
    def __init__(
        self, config: ExploreConfig, spec: Spec, env_indices: range, rng: np.random.Generator
    ) -> None:
        """`env_indices` numbers this actor's environments among all those of the run."""
        self._config = config
        self._rng = rng
        self._masked = spec.masked
        self._cumulative_chances = np.cumsum(spec.random_policy)[:-1]
        # Any stretch of this sequence covers 0 to 1 evenly, so actors can come and go freely.
        spread = np.array(env_indices) * GOLDEN_RATIO % 1
        self._final = config.high ** (1 - spread) * config.low**spread
        self._random_actions = np.zeros(len(env_indices), np.int64)
        self._decisions_left = np.zeros(len(env_indices), np.int64)
        """How many more decisions each environment repeats its random action for."""
        self.anneal(0)

    def anneal(self, decisions: int) -> None:
        done = min(1, decisions / self._config.decisions) if self._config.decisions else 1
        self.epsilons = self._config.start + done * (self._final - self._config.start)

    def choose(self, q: np.ndarray) -> np.ndarray:
        actions = self._choose_among_all(q)
        if self._masked and (ruled_out := q[np.arange(len(q)), actions] <= MASKED).any():
            allowed = q[ruled_out] > MASKED
            actions[ruled_out] = (allowed * (1 + self._rng.random(allowed.shape))).argmax(axis=1)
        return actions

    def _choose_among_all(self, q: np.ndarray) -> np.ndarray:
        explore_draws, action_draws = self._rng.random((2, len(q)))
        random_actions = np.searchsorted(self._cumulative_chances, action_draws, side="right")
        if (hold := self._config.hold) == 1:
            return np.where(explore_draws < self.epsilons, random_actions, q.argmax(axis=1))
        # Longer holds start more rarely, so that epsilon remains the share of random actions.
        chances = self.epsilons / (self.epsilons + hold * (1 - self.epsilons))
        begins = (self._decisions_left == 0) & (explore_draws < chances)
        self._random_actions[begins] = random_actions[begins]
        self._decisions_left[begins] = self._rng.geometric(1 / hold, begins.sum())
        holding = self._decisions_left > 0
        self._decisions_left -= holding
        return np.where(holding, self._random_actions, q.argmax(axis=1))
