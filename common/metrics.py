"""Metrics that score, compare and describe greedy episodes. Each task names the one it uses.

scipy is imported where it is used, since most workers never need it.
"""

from abc import ABC, abstractmethod
from dataclasses import astuple, dataclass, fields
from functools import cache
from math import inf, sqrt
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, TypeAdapter

from common.text import counted

TAIL = 0.025  # the probability in each tail of a 95% interval

Interval = tuple[float, float]
Count = Annotated[int, Field(ge=0, lt=2**63)]
StoredMetric = tuple[int | float, ...]
"""A metric's fields in order, as files store them. The run's task says which metric it is."""


@dataclass(frozen=True)
class Metric(ABC):
    """The result of an evaluation. A subclass's fields are the few sums that it needs."""

    name: ClassVar[str]
    prometheus_name: ClassVar[str]
    episode_field: ClassVar[str] = "reward"
    """The field that scores one episode: its "reward", or the "score" that the task counts."""
    counts_unfinished_episodes: ClassVar[bool] = False
    log_scale: ClassVar[bool] = False
    history_columns: ClassVar[tuple[str, ...]] = ("reward",)
    """The columns that it fills in the history's table of evaluations."""

    @classmethod
    @abstractmethod
    def of_episodes(cls, episodes: np.ndarray, terminated: np.ndarray) -> Self:
        """Takes `EPISODE` rows, and whether each of those episodes terminated."""

    @classmethod
    def measure(cls, episodes: np.ndarray, terminated: np.ndarray) -> tuple[Self, Interval]:
        """Returns the result and interval that `flapx evaluate` reports for these episodes."""
        metric = cls.of_episodes(episodes, terminated)
        return metric, metric.interval

    @property
    @abstractmethod
    def value(self) -> float:
        """Higher is better."""

    @property
    @abstractmethod
    def interval(self) -> Interval:
        """The 95% confidence interval of the value."""

    @abstractmethod
    def is_worse_than(self, other: Self, level: float = 0.05) -> bool:
        """Runs a one-sided test that calls an equal agent worse with chance at most `level`."""

    @abstractmethod
    def describe(self, interval: Interval) -> str: ...

    @abstractmethod
    def describe_play(self) -> str:
        """Says how much data the result rests on, such as "20 episodes"."""

    @property
    def rank(self) -> tuple[float, ...]:
        """A sort key that puts the best result last."""
        return (self.value,)

    @property
    def is_lower_bound(self) -> bool:
        """Whether the agent never failed, so that its true value may be far higher."""
        return False

    def counts(self) -> dict[str, int]:
        """Returns raw counts for reports to show beside the value."""
        return {}

    def history_row(self) -> dict[str, Any]:
        return {"reward": self.value}

    @classmethod
    def from_history(cls, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the value of each evaluation row, and whether it is a lower bound."""
        return rows["reward"], np.zeros(len(rows), bool)

    def stored(self) -> StoredMetric:
        return astuple(self)

    @classmethod
    def from_stored(cls, numbers: StoredMetric) -> Self:
        """Raises ValueError if the numbers do not fit this metric's fields."""
        names = (field.name for field in fields(cls))
        return _validator(cls).validate_python(dict(zip(names, numbers, strict=True)))

    def __str__(self) -> str:
        return self.describe(self.interval)


_validator = cache(TypeAdapter)


@dataclass(frozen=True)
class MeanReward(Metric):
    """The mean reward of whole episodes."""

    name = "mean reward"
    prometheus_name = "reward"

    episodes: Count = 0
    total: float = 0.0
    squares: float = 0.0

    @classmethod
    def of(cls, rewards: np.ndarray) -> Self:
        return cls(len(rewards), float(rewards.sum()), float(np.square(rewards, dtype=float).sum()))

    @classmethod
    def of_episodes(cls, episodes: np.ndarray, terminated: np.ndarray) -> Self:
        return cls.of(episodes["reward"])

    @property
    def value(self) -> float:
        return self.total / max(self.episodes, 1)

    @property
    def interval(self) -> Interval:
        """The 95% interval of the mean, from Student's t distribution."""
        from scipy.special import stdtrit

        if self.episodes < 2:
            return -inf, inf
        margin = float(stdtrit(self.episodes - 1, 1 - TAIL)) * sqrt(self.variance_of_mean)
        return self.value - margin, self.value + margin

    @property
    def variance_of_mean(self) -> float:
        return max(0, self.squares - self.total * self.value) / (self.episodes - 1) / self.episodes

    def is_worse_than(self, other: Self, level: float = 0.05) -> bool:
        """Runs Welch's one-sided t-test. A lower mean is worse than a result that never varied.

        The test would let an agent that fails now and then replace one that never did.
        """
        from scipy.special import stdtr

        if min(self.episodes, other.episodes) < 2 or not other.variance_of_mean:
            return self.value < other.value
        variance = self.variance_of_mean + other.variance_of_mean
        degrees_of_freedom = 1 / sum(
            (each.variance_of_mean / variance) ** 2 / (each.episodes - 1) for each in (self, other)
        )
        return bool(stdtr(degrees_of_freedom, (self.value - other.value) / sqrt(variance)) < level)

    def describe(self, interval: Interval) -> str:
        if self.episodes < 2:
            only = f"reward {self.total:,.2f} in one episode"
            return only if self.episodes else "no episode ended"
        low, high = interval
        if low == high:  # a zero-width interval would overstate the certainty
            return f"reward {self.value:,.2f} in each of {self.episodes:,} episodes"
        return f"mean reward {self.value:,.2f} (95% interval {low:,.2f} to {high:,.2f})"

    def describe_play(self) -> str:
        return counted(self.episodes, "episode")
