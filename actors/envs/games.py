"""The interface of a batch of games."""

from typing import NamedTuple, Protocol

import numpy as np


class Outcome(NamedTuple):
    """What one decision did, with a row for each game."""

    observations: np.ndarray
    """Where an episode ended, its true last one."""
    rewards: np.ndarray
    """The game's own, summed over the decision's frames."""
    frames: np.ndarray
    pipes: np.ndarray
    died: np.ndarray
    """In Gymnasium's words, terminated."""
    cut_off: np.ndarray
    """By a score or frame limit."""
    clearance: np.ndarray
    """The least distance between the bird's hit box and a pipe, in pixels, up to FAR."""


class Games(Protocol):
    """Nothing resets by itself: a game that has ended stands still, and reports no frames."""

    def __len__(self) -> int: ...

    def reset(self, games: np.ndarray) -> np.ndarray:
        """Starts an episode in the games with these indices; returns their first observations."""

    def step(self, actions: np.ndarray) -> Outcome: ...
