"""Greedy evaluation rollouts, and the scoring of a saved agent with them."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from math import inf

import numpy as np

from actors.agent import Agent
from actors.envs.base import EpisodeStats, EvalProgress, Task, VectorEnv
from common.messages import EPISODE
from common.metrics import Interval, Metric
from common.networks import QNetwork
from common.stacking import FrameStack

MOST_EPISODES = 10**7

Episodes = tuple[np.ndarray, np.ndarray]
"""`EPISODE` rows, and whether each of those episodes terminated."""
ShouldStop = Callable[[Callable[[], Metric]], bool]
"""A callback that runs after each decision. Calling its argument gives the result so far."""


class EvalRollout:
    def __init__(
        self, envs: VectorEnv, network: QNetwork, stack: int, episodes: float = inf
    ) -> None:
        """Each environment plays an episode, and restarts until `episodes` have begun.

        Stopping once that many have ended would be biased, since the shortest end first.
        """
        self._envs = envs
        self._network = network
        self._restarts_left = max(0, episodes - len(envs))
        self._stacks = FrameStack(envs.reset(np.arange(len(envs))), stack)
        self._stats = EpisodeStats(len(envs))
        self._ended: list[Episodes] = []
        self.playing = len(envs)
        self.points = self.terminations = 0

    def step(self) -> None:
        step = self._envs.step(self._network.predict(self._stacks.stacks()).argmax(axis=1))
        self._stacks.push(step.observations)
        self._stats.add(step)
        self.points += int(step.points.sum())
        (ended,) = (step.terminated | step.truncated).nonzero()
        if len(ended):
            self._ended.append((self._stats.close(ended), step.terminated[ended]))
            self.terminations += int(step.terminated.sum())
            again = ended[: int(min(len(ended), self._restarts_left))]
            self._restarts_left -= len(again)
            self.playing -= len(ended) - len(again)
            if len(again):
                self._stacks.restart(again, self._envs.reset(again))

    @property
    def progress(self) -> EvalProgress:
        return EvalProgress(self.points, self.terminations, self.playing)

    def episodes(self) -> Episodes:
        """Returns the finished episodes, followed by those still under way."""
        current = self._stats.current[self._stats.current["frames"] > 0]
        return _joined([*self._ended, (current, np.zeros(len(current), bool))])


@dataclass(frozen=True)
class Score:
    task: Task
    """The task with the backend and limits that were used for scoring."""
    skill: Metric
    interval: Interval
    episodes: np.ndarray

    def __str__(self) -> str:
        return self.skill.describe(self.interval)


def score(
    agent: Agent,
    backend: str,
    seed: int,
    should_stop: ShouldStop,
    episodes: int | None = None,
    max_score: int = 0,
) -> Score:
    """Plays `episodes` episodes, each in a new environment seeded with `seed` plus its index.

    Without a count, it plays until `should_stop`. Training and the choice of the best agent
    never use these seeds.
    """
    task = agent.task.for_scoring(backend, max_score)
    counts_unfinished = task.metric.counts_unfinished_episodes
    played: list[Episodes] = []

    def counted() -> list[Episodes]:
        """Omits a partial batch if it would bias the metric: short episodes end first."""
        return [*played, rollout.episodes()] if counts_unfinished or not rollout.playing else played

    def so_far() -> Metric:
        return task.metric.measure(*_joined(counted()))[0]

    seeds, stopped = range(seed, seed + (episodes or MOST_EPISODES)), False
    # If unfinished episodes count and no episode count is given, one batch restarts forever.
    each_batch = inf if counts_unfinished and not episodes else 0
    while seeds and not stopped:
        batch, seeds = seeds[: task.scoring_envs], seeds[task.scoring_envs :]
        with closing(task.make_envs(batch)) as envs:
            rollout = EvalRollout(envs, agent.network, task.config.stack, each_batch)
            while rollout.playing and not stopped:
                rollout.step()
                stopped = should_stop(so_far)
        played = counted()
    rows, terminated = _joined(played)
    return Score(task, *task.metric.measure(rows, terminated), rows)


def _joined(parts: list[Episodes]) -> Episodes:
    rows, terminated = zip((np.empty(0, EPISODE), np.empty(0, bool)), *parts, strict=True)
    return np.concatenate(rows), np.concatenate(terminated)
