"""Ranks a sweep's variants by their median score over seeds."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from statistics import median, median_high

from common.skill import Skill
from deploy.sweeps.design import Trial, Variant
from deploy.sweeps.outcome import Outcome

STATES = ("finished", "diverged", "failed", "unfinished")


def state_of(outcome: Outcome | None) -> str:
    return "unfinished" if outcome is None else outcome.state


def is_lower_bound(outcome: Outcome | None) -> bool:
    return outcome is not None and isinstance(outcome.skill, Skill) and not outcome.skill.deaths


@dataclass
class Standing:
    variant: Variant
    seeds: list[tuple[Trial, Outcome | None]] = field(default_factory=list)
    rank: int | None = None

    @property
    def states(self) -> Counter[str]:
        return Counter(state_of(outcome) for _, outcome in self.seeds)

    @property
    def scores(self) -> list[float]:
        return [outcome.skill.value for _, outcome in self.seeds if outcome and outcome.skill]

    @property
    def median(self) -> float | None:
        """Diverging is the settings' fault, so it counts as the worst score. Failing does not."""
        return median(counted) if (counted := self._counted) else None

    @property
    def median_is_lower_bound(self) -> bool:
        bounds = [o.skill.value for _, o in self.seeds if o and o.skill and is_lower_bound(o)]
        return bool(bounds) and min(bounds) <= median_high(self._counted)

    @property
    def order(self) -> tuple[float, ...]:
        """Higher is better. No death scores the same as one, so it must break the tie."""
        return self.median is not None, self.median or 0, self.median_is_lower_bound

    @property
    def measure(self) -> str:
        env = self.variant.config.env
        return "pipes per death" if env.is_flappy else f"mean reward in {env.id}"

    @property
    def _counted(self) -> list[float]:
        return self.scores + [-inf] * self.states["diverged"]


def rank(trials: Sequence[Trial], outcomes: Mapping[str, Outcome]) -> list[list[Standing]]:
    """A league for each environment, since their scores do not compare; in each, the best first."""
    leagues: defaultdict[str, dict[str, Standing]] = defaultdict(dict)
    for trial in trials:
        variant = trial.variant
        standing = leagues[variant.config.env.id].setdefault(variant.key, Standing(variant))
        standing.seeds.append((trial, outcomes.get(trial.name)))
    return [_ranked(list(league.values())) for league in leagues.values()]


def _ranked(league: list[Standing]) -> list[Standing]:
    """Equal medians share a rank. Those with no median, or a diverged one, have none."""
    league.sort(key=lambda standing: standing.order, reverse=True)
    places: dict[tuple[float, ...], int] = {}
    for place, standing in enumerate(league, 1):
        if standing.median is not None and standing.median > -inf:
            standing.rank = places.setdefault(standing.order, place)
    return league
