"""Greedy evaluation rollouts, and the scoring of a saved agent with them."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from math import ceil, inf

import numpy as np

from actors.agent import Agent
from actors.envs.base import EpisodeStats, EvalProgress, Task, VectorEnv
from actors.job_pool import JobPool
from common.messages import EPISODE
from common.metrics import Interval, Metric
from common.networks import QNetwork
from common.stacking import FrameStack

MOST_EPISODES = 10**7
MOST_PROCESSES = 8  # Each imports torch, which takes hundreds of megabytes.

Episodes = tuple[np.ndarray, np.ndarray]
"""`EPISODE` rows, and whether each of those episodes terminated."""
ShouldStop = Callable[[Callable[[], Metric]], bool]
"""A callback that runs after each decision. Calling its argument gives the result so far."""


class EvalRollout:
    inputs: np.ndarray
    """What the network took at the latest step."""
    q_values: np.ndarray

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
        self.inputs = self._stacks.stacks()
        self.q_values = self._network.predict(self.inputs)
        step = self._envs.step(self.q_values.argmax(axis=1))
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
    cores: int = 1,
) -> Score:
    """Plays `episodes` episodes, each in a new environment seeded with `seed` plus its index.

    Without a count, it plays until `should_stop`. Training and the choice of the best agent
    never use these seeds. The real game, which is slow, is played on up to `cores` cores.
    """
    task = agent.task.for_scoring(backend, max_score)
    is_slow = task.config.backend == "real"
    # Another process might not be able to import a network of the user's own.
    processes = min(cores, MOST_PROCESSES) if is_slow and not agent.config.own_code else 1
    # If unfinished episodes count and no episode count is given, each batch restarts forever.
    endless = task.metric.counts_unfinished_episodes and not episodes
    seeds, size = range(seed, seed + (episodes or MOST_EPISODES)), task.scoring_envs
    if is_slow and episodes:
        batches = _even_batches(seeds, size)
        processes = min(processes, _batch_count(episodes, size))
    else:
        batches = (seeds[start : start + size] for start in range(0, len(seeds), size))
    pool = JobPool(partial(_play, task, agent.network, endless), batches, helpers=processes - 1)

    def so_far() -> Metric:
        return task.metric.measure(*_joined(pool.results()))[0]

    with closing(pool), closing(pool.steps()) as steps:
        for _ in steps:
            if should_stop(so_far):
                break
    rows, terminated = _joined(pool.results())
    return Score(task, *task.metric.measure(rows, terminated), rows)


def _batch_count(episodes: int, size: int) -> int:
    """An even number, so that two cores finish together."""
    return min(episodes, 2 * ceil(episodes / (2 * size)))


def _even_batches(seeds: range, size: int) -> Iterator[range]:
    """The split ignores the cores, since a batch's size can change how the network rounds."""
    count = _batch_count(len(seeds), size)
    edges = (len(seeds) * batch // count for batch in range(count + 1))
    return (seeds[start:end] for start, end in pairwise(edges))


def _play(
    task: Task, network: QNetwork, endless: bool, seeds: range
) -> Generator[Callable[[], Episodes]]:
    def counted() -> Episodes:
        """Omits a partial batch if it would bias the metric: short episodes end first."""
        counts = task.metric.counts_unfinished_episodes or not rollout.playing
        return rollout.episodes() if counts else _joined([])

    with closing(task.make_envs(seeds)) as envs:
        rollout = EvalRollout(envs, network, task.config.stack, inf if endless else 0)
        rollout.step()
        while rollout.playing:
            yield counted
            rollout.step()
    # Unlike `counted`, this does not keep the environments in memory.
    yield partial(_joined, [rollout.episodes()])


def _joined(parts: list[Episodes]) -> Episodes:
    rows, terminated = zip((np.empty(0, EPISODE), np.empty(0, bool)), *parts, strict=True)
    return np.concatenate(rows), np.concatenate(terminated)
