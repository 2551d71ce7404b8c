"""How good an agent is: pipes per death in Flappy Bird, and elsewhere its mean reward."""

from collections.abc import Callable
from math import exp, fsum, lgamma, log, sqrt
from operator import add
from typing import NamedTuple


class Skill(NamedTuple):
    """Deaths are rare events, so the uncertainty is Poisson."""

    pipes: int
    deaths: int

    def plus(self, other: Skill) -> Skill:
        return Skill(self.pipes + other.pipes, self.deaths + other.deaths)

    @property
    def tries(self) -> int:
        """Each pipe is either passed or fatal."""
        return self.pipes + self.deaths

    @property
    def pipes_per_death(self) -> float:
        """With no death, the lower bound."""
        return self.pipes / self.deaths if self.deaths else self.interval[0]

    @property
    def value(self) -> float:
        return self.pipes_per_death

    @property
    def interval(self) -> tuple[float, float | None]:
        """The exact 95% interval. With no death, only a lower bound, by the rule of three."""
        if not self.deaths:
            return self.pipes / 3, None
        most_deaths = _poisson_mean(self.deaths, at_most=0.025)
        fewest_deaths = _poisson_mean(self.deaths - 1, at_most=0.975)
        return self.pipes / most_deaths, self.pipes / fewest_deaths

    def is_worse_than(self, other: Skill) -> bool:
        """Whether equal agents would put so many of the deaths here less than 5% of the time."""
        if not self.tries or not other.tries:
            return False
        share, deaths = self.tries / (self.tries + other.tries), self.deaths + other.deaths

        def log_chance(here: int) -> float:
            ways = lgamma(deaths + 1) - lgamma(here + 1) - lgamma(deaths - here + 1)
            return ways + here * log(share) + (deaths - here) * log(1 - share)

        return _total(log_chance, range(self.deaths, deaths + 1)) < 0.05

    def __str__(self) -> str:
        low, high = self.interval
        if self.deaths and not self.pipes:
            return "0 pipes per death (it passed none)"
        if high is None:
            return f"at least {_rounded(low)} pipes per death (no death in {self.pipes:,} pipes)"
        estimate = _rounded(self.pipes_per_death)
        return f"{estimate} pipes per death (95% interval {_rounded(low)} to {_rounded(high)})"


class Returns(NamedTuple):
    """Of whole episodes."""

    episodes: int = 0
    total: float = 0.0
    squares: float = 0.0

    def plus(self, other: Returns) -> Returns:
        return Returns(*map(add, self, other))

    @property
    def value(self) -> float:
        return self.total / max(self.episodes, 1)

    @property
    def interval(self) -> tuple[float, float]:
        """Of the mean, at about 95%."""
        variance = max(0, self.squares - self.total * self.value) / max(self.episodes - 1, 1)
        margin = 2 * sqrt(variance / max(self.episodes, 1))
        return self.value - margin, self.value + margin

    def is_worse_than(self, other: Returns) -> bool:
        return self.value < other.interval[0]

    def __str__(self) -> str:
        if self.episodes < 2:
            return (
                f"reward {self.total:,.2f} in one episode" if self.episodes else "no episode ended"
            )
        low, high = self.interval
        return f"mean reward {self.value:,.2f} (95% interval {low:,.2f} to {high:,.2f})"


Merit = Skill | Returns


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}"


def _total(log_chance: Callable[[int], float], outcomes: range) -> float:
    return fsum(exp(log_chance(outcome)) for outcome in outcomes)


def _poisson_mean(events: int, at_most: float) -> float:
    """The mean at which no more than so many events have the given chance, by bisection."""
    reach = int(10 * sqrt(events)) + 10  # beyond ten standard deviations nothing counts
    outcomes = range(max(0, events - reach), events + 1)
    low, high = float(outcomes.start), float(events + reach)
    for _ in range(40):
        mean = (low + high) / 2
        chance = _total(lambda k, mean=mean: k * log(mean) - mean - lgamma(k + 1), outcomes)  # type: ignore[misc]
        low, high = (mean, high) if chance > at_most else (low, mean)
    return mean
