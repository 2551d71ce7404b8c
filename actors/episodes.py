"""Keeps the score, reward and length of the episode under way in each game."""

import numpy as np

from actors.envs.games import Outcome
from common.messages import EPISODE


class EpisodeTally:
    def __init__(self, games: int) -> None:
        self.current = np.zeros(games, EPISODE)

    def add(self, outcome: Outcome) -> None:
        self.current["score"] += outcome.pipes
        self.current["reward"] += outcome.rewards
        self.current["frames"] += outcome.frames

    def close(self, games: np.ndarray) -> np.ndarray:
        episodes = self.current.take(games)
        self.current[games] = 0
        return episodes
