"""How good an agent is: pipes per death in Flappy Bird, and elsewhere its mean reward.

scipy is imported where it is used, since most workers never need it.
"""

from math import ceil, inf, sqrt
from typing import NamedTuple

import numpy as np

TAIL = 0.025  # on each side of a 95% interval
OPENING_PIPES = 50
"""An episode's first pipes are safer or riskier than the rest. By here the risk has settled."""

Interval = tuple[float, float]


class Skill(NamedTuple):
    """Pipes per death, which is the mean score of whole episodes."""

    pipes: int
    deaths: int

    @classmethod
    def estimate(cls, ended: np.ndarray, unfinished: np.ndarray) -> Skill:
        """From the scores of episodes that ended in a death, and of those that were cut short.

        An episode that is cut short has flown all of its opening, but only part of the rest. So
        the openings are thinned, to as many as one bird would have flown in the same later pipes.
        """
        scores = np.concatenate([ended, unfinished])
        if not len(unfinished):
            return cls(int(scores.sum()), len(ended))
        opening = opening_length(unfinished)
        early_pipes, late_deaths = np.minimum(scores, opening).sum(), int((ended >= opening).sum())
        kept = (late_deaths + 1) / (late_deaths + len(unfinished))
        # Rounded up, so that a bird that has died is never said to have had no death.
        deaths = late_deaths + ceil(kept * (len(ended) - late_deaths))
        return cls(round(scores.sum() - (1 - kept) * early_pipes), deaths)

    @property
    def value(self) -> float:
        """With no death, all its pipes: anything less would rank it below a bird that died once."""
        return self.pipes / max(self.deaths, 1)

    @property
    def rank(self) -> tuple[float, ...]:
        """A key to sort by. Fewer deaths in the same pipes is always higher."""
        return self.value, -self.deaths

    @property
    def interval(self) -> Interval:
        """At 95%, from the Clopper-Pearson interval of the chance of passing a pipe."""
        from scipy.special import betaincinv

        pipes, deaths = self
        # With no death there is no upper end, so the lower one takes both tails.
        least = betaincinv(pipes, deaths + 1, TAIL if deaths else 2 * TAIL) if pipes else 0.0
        most = betaincinv(pipes + 1, deaths, 1 - TAIL) if deaths else 1.0
        return _odds(float(least)), _odds(float(most))

    def is_worse_than(self, other: Skill, level: float = 0.05) -> bool:
        """A one-sided binomial test of how the deaths are split between the two."""
        from scipy.special import betainc

        if not self.deaths or not sum(other):
            return False
        share = sum(self) / (sum(self) + sum(other))  # each pipe tried is either passed or fatal
        return bool(betainc(self.deaths, other.deaths + 1, share) < level)

    def describe(self, interval: Interval) -> str:
        low, high = interval
        if self.deaths and not self.pipes:
            return "0 pipes per death (it passed none)"
        if high < inf:
            estimate = _rounded(self.value)
            return f"{estimate} pipes per death (95% interval {_rounded(low)} to {_rounded(high)})"
        reason = "no death after its first pipes"
        if not self.deaths:
            reason = f"no death in {self.pipes:,} pipes"
        return f"at least {_rounded(low)} pipes per death ({reason})"

    def __str__(self) -> str:
        return self.describe(self.interval)


class Returns(NamedTuple):
    """The rewards of whole episodes."""

    episodes: int = 0
    total: float = 0.0
    squares: float = 0.0

    @classmethod
    def of(cls, rewards: np.ndarray) -> Returns:
        return cls(len(rewards), float(rewards.sum()), float(np.square(rewards, dtype=float).sum()))

    def plus(self, other: Returns) -> Returns:
        return Returns(
            self.episodes + other.episodes, self.total + other.total, self.squares + other.squares
        )

    @property
    def value(self) -> float:
        return self.total / max(self.episodes, 1)

    @property
    def rank(self) -> tuple[float, ...]:
        return (self.value,)

    @property
    def interval(self) -> Interval:
        """Of the mean, at 95%, by Student's t."""
        from scipy.special import stdtrit

        if self.episodes < 2:
            return -inf, inf
        margin = float(stdtrit(self.episodes - 1, 1 - TAIL)) * sqrt(self.variance_of_mean)
        return self.value - margin, self.value + margin

    @property
    def variance_of_mean(self) -> float:
        return max(0, self.squares - self.total * self.value) / (self.episodes - 1) / self.episodes

    def is_worse_than(self, other: Returns, level: float = 0.05) -> bool:
        """Welch's one-sided t-test. Where there is no spread to go by, the lower mean is worse."""
        from scipy.special import stdtr

        if min(self.episodes, other.episodes) < 2:
            return self.value < other.value
        if not (variance := self.variance_of_mean + other.variance_of_mean):
            return self.value < other.value
        degrees_of_freedom = 1 / sum(
            (each.variance_of_mean / variance) ** 2 / (each.episodes - 1) for each in (self, other)
        )
        return bool(stdtr(degrees_of_freedom, (self.value - other.value) / sqrt(variance)) < level)

    def describe(self, interval: Interval) -> str:
        if self.episodes < 2:
            only = f"reward {self.total:,.2f} in one episode"
            return only if self.episodes else "no episode ended"
        low, high = interval
        if low == high:  # which does not show that another episode would earn the same
            return f"reward {self.value:,.2f} in each of {self.episodes:,} episodes"
        return f"mean reward {self.value:,.2f} (95% interval {low:,.2f} to {high:,.2f})"

    def __str__(self) -> str:
        return self.describe(self.interval)


Merit = Skill | Returns


def opening_length(unfinished: np.ndarray) -> int:
    """Shorter than usual where the episodes were cut short sooner."""
    return min(OPENING_PIPES, int(np.median(unfinished)))


def interval_of_flights(ended: np.ndarray, unfinished: np.ndarray) -> Interval:
    """For all pipes divided by all deaths, however early the episodes were cut short.

    It spans the interval of those counts, and that of `Skill.estimate`.
    """
    scores = np.concatenate([ended, unfinished])
    lows, highs = zip(
        Skill(int(scores.sum()), len(ended)).interval,
        Skill.estimate(ended, unfinished).interval,
        strict=True,
    )
    if len(unfinished) and not (ended >= opening_length(unfinished)).any():
        # Nothing shows how long a bird lasts after its opening. Each has at least its score.
        return max(min(lows), min(Returns.of(scores).interval[0], lows[0])), inf
    return min(lows), max(highs)


def _odds(chance: float) -> float:
    return chance / (1 - chance) if chance < 1 else inf


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}"
