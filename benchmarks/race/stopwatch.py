"""Times a peer from its first game step, and stands still while a snapshot is scored."""

import time
from collections.abc import Callable
from types import SimpleNamespace

import numpy as np
import psutil

from benchmarks.race.curves import Point, has_arrived, marks, score_snapshot
from benchmarks.race.peer_games import peer_inputs
from common.config import Config


class Stopwatch:
    def __init__(self, config: Config, seconds: float, goal: str) -> None:
        """The goal is `curve`, `arrival` to stop at 100 pipes, or `speed` to score nothing."""
        self._config = config
        self._goal = goal
        self._marks = marks(seconds)
        self._started: float | None = None
        self.startup = 0.0
        self.points: list[Point] = []

    def goes_on(self, greedy: Callable[[np.ndarray], np.ndarray], updates: int) -> bool:
        now = time.monotonic()
        if self._started is None:
            self._started, self.startup = now, time.time() - psutil.Process().create_time()
        seconds = now - self._started
        if seconds >= self._marks[0]:
            self._marks = [mark for mark in self._marks if mark > seconds]

            def predict(stacks: np.ndarray) -> np.ndarray:
                return np.eye(2)[greedy(peer_inputs(self._config, stacks))]

            point = Point(seconds, updates, 0, 0)
            if self._goal != "speed":
                network = SimpleNamespace(predict=predict)
                point = score_snapshot(self._config, network, point, last=not self._marks)
            self.points.append(point)
            self._started += time.monotonic() - now
        return bool(self._marks) and not (self._goal == "arrival" and has_arrived(self.points))
