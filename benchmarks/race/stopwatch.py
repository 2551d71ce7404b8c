"""Times a peer from its first game step, and stands still while a snapshot is scored."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import psutil

from benchmarks.race.curves import Point, arrival, marks, score_snapshot
from common.config import Config


class Player(NamedTuple):
    """A peer's network, as a flight wants it."""

    inputs: Callable[[np.ndarray], np.ndarray]
    greedy: Callable[[np.ndarray], np.ndarray]

    def predict(self, stacks: np.ndarray) -> np.ndarray:
        return np.eye(2)[self.greedy(self.inputs(stacks))]


class Stopwatch:
    def __init__(self, config: Config, seconds: float, goal: int | None) -> None:
        self._config = config
        self._goal = goal
        self._marks = marks(seconds)
        self._started: float | None = None
        self.startup = 0.0
        self.points: list[Point] = []

    def goes_on(self, player: Player, updates: int) -> bool:
        now = time.monotonic()
        if self._started is None:
            self._started, self.startup = now, time.time() - psutil.Process().create_time()
        if (seconds := now - self._started) < self._marks[0]:
            return True
        self._marks = [mark for mark in self._marks if mark > seconds]
        if self._goal is None:
            self.points.append(Point(seconds, updates, 0, 0))
            return bool(self._marks)
        self.points.append(score_snapshot(self._config, player, seconds, updates))
        self._started += time.monotonic() - now
        return bool(self._marks) and not arrival(self.points, self._goal)
