"""Times a peer from its first game step, and stands still while a snapshot is scored."""

import copy
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import psutil
import torch

from actors.envs.flappy.scoring import PipesPerDeath
from benchmarks.race.curves import Point, arrival, final_flight, marks, score_snapshot
from common.config import Config


class Player(NamedTuple):
    """A peer's network, as a flight wants it."""

    inputs: Callable[[np.ndarray], np.ndarray]
    network: torch.nn.Module
    greedy: Callable[[np.ndarray], np.ndarray]

    def predict(self, stacks: np.ndarray) -> np.ndarray:
        return np.eye(2)[self.greedy(self.inputs(stacks))]


class Stopwatch:
    def __init__(self, config: Config, seconds: float, goal: str) -> None:
        self._config = config
        self._goal = goal
        self._marks = marks(seconds)
        self._started: float | None = None
        self._snapshots: list[dict[str, torch.Tensor]] = []
        self.startup = 0.0
        self.points: list[Point] = []
        self.final: PipesPerDeath | None = None

    def goes_on(self, player: Player, updates: int) -> bool:
        now = time.monotonic()
        if self._started is None:
            self._started, self.startup = now, time.time() - psutil.Process().create_time()
        if (seconds := now - self._started) < self._marks[0]:
            return True
        self._marks = [mark for mark in self._marks if mark > seconds]
        if self._goal == "speed":
            self.points.append(Point(seconds, updates, 0, 0))
            return bool(self._marks)
        self.points.append(score_snapshot(self._config, player, seconds, updates))
        self._snapshots.append(copy.deepcopy(player.network.state_dict()))
        if self._goal == "curve" and not self._marks:
            self._fly_best(player, seconds)
        self._started += time.monotonic() - now
        return bool(self._marks) and not (self._goal == "arrival" and arrival(self.points))

    def _fly_best(self, player: Player, seconds: float) -> None:
        """flapx keeps its best agent, so a peer gets its best snapshot too, on new games."""
        best = int(np.argmax([point.skill.interval[0] for point in self.points]))
        player.network.load_state_dict(self._snapshots[best])
        self.final = final_flight(self._config, player, seconds)
