"""Ranks a sweep's variants by their median score over seeds, as a table and as CSV."""

import csv
import io
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from statistics import median, median_high
from typing import Any

from actors.envs import task_for
from actors.envs.base import Task
from common import layers, settings
from common.metrics import Metric
from common.settings import spell_value
from common.text import aligned
from deploy.tools.sweeps.design import Trial, Variant
from deploy.tools.sweeps.trial import TrialResult

STATES = ("finished", "diverged", "failed", "unfinished")

MOST_LINES = 30
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def state_of(outcome: TrialResult | None) -> str:
    return "unfinished" if outcome is None else outcome.state


@dataclass
class VariantResult:
    variant: Variant
    seeds: list[tuple[Trial, TrialResult | None]] = field(default_factory=list)
    rank: int | None = None

    @property
    def states(self) -> Counter[str]:
        return Counter(state_of(outcome) for _, outcome in self.seeds)

    @property
    def task(self) -> Task:
        return task_for(self.variant.config.env)

    def skill_of(self, outcome: TrialResult | None) -> Metric | None:
        return self.task.metric.from_stored(outcome.skill) if outcome and outcome.skill else None

    @property
    def skills(self) -> list[Metric]:
        return [skill for _, outcome in self.seeds if (skill := self.skill_of(outcome))]

    @property
    def scores(self) -> list[float]:
        return [skill.value for skill in self.skills]

    @property
    def median(self) -> float | None:
        """Diverging is the settings' fault, so it counts as the worst score. Failing does not."""
        return median(counted) if (counted := self._counted) else None

    @property
    def median_is_lower_bound(self) -> bool:
        bounds = [skill.value for skill in self.skills if skill.is_lower_bound]
        return bool(bounds) and min(bounds) <= median_high(self._counted)

    @property
    def order(self) -> tuple[float, ...]:
        """Higher is better. A lower bound beats an exact figure of the same value."""
        return self.median is not None, self.median or 0, self.median_is_lower_bound

    @property
    def measure(self) -> str:
        return self.task.metric_title

    @property
    def _counted(self) -> list[float]:
        return self.scores + [-inf] * self.states["diverged"]


def rank(trials: Sequence[Trial], outcomes: Mapping[str, TrialResult]) -> list[list[VariantResult]]:
    """A league for each environment, since their scores do not compare; in each, the best first."""
    rankings: defaultdict[str, dict[str, VariantResult]] = defaultdict(dict)
    for trial in trials:
        variant = trial.variant
        ranked = rankings[variant.config.env.id].setdefault(variant.key, VariantResult(variant))
        ranked.seeds.append((trial, outcomes.get(trial.name)))
    return [_ranked(list(ranking.values())) for ranking in rankings.values()]


def _ranked(ranking: list[VariantResult]) -> list[VariantResult]:
    """Equal medians share a rank. Those with no median, or a diverged one, have none."""
    ranking.sort(key=lambda ranked: ranked.order, reverse=True)
    places: dict[tuple[float, ...], int] = {}
    for place, ranked in enumerate(ranking, 1):
        if ranked.median is not None and ranked.median > -inf:
            ranked.rank = places.setdefault(ranked.order, place)
    return ranking


def as_text(ranking: Sequence[VariantResult]) -> str:
    rows = [("rank", "median", "lowest", "highest", "seeds", "runs", "settings")]
    rows += [_text_row(ranked) for ranked in ranking[:MOST_LINES]]
    lines = aligned(rows, ">>>><<<")
    if len(ranking) > MOST_LINES:
        lines.append(f"and {len(ranking) - MOST_LINES:,} more")
    return "\n".join([f"By {ranking[0].measure}, in greedy play on fresh seeds:", *lines])


def ranking_csv(ranked_variants: Sequence[VariantResult]) -> bytes:
    return _csv(
        {
            "rank": ranked.rank,
            "label": ranked.variant.label,
            "measure": ranked.measure,
            "median": ranked.median if ranked.rank else None,
            "lower_bound": ranked.median_is_lower_bound if ranked.rank else None,
            "lowest": min(ranked.scores, default=None),
            "highest": max(ranked.scores, default=None),
            **{state: ranked.states[state] for state in STATES},
            "runs": f"{ranked.variant.key}-*",
            **varied,
        }
        for ranked, varied in zip(ranked_variants, _varied(ranked_variants), strict=True)
    )


def trials_csv(ranked_variants: Sequence[VariantResult]) -> bytes:
    return _csv(
        {"run": trial.name, "label": ranked.variant.label, "seed": trial.seed}
        | _outcome_cells(outcome, ranked.skill_of(outcome))
        | varied
        for ranked, varied in zip(ranked_variants, _varied(ranked_variants), strict=True)
        for trial, outcome in ranked.seeds
    )


def _text_row(ranked: VariantResult) -> tuple[str, str, str, str, str, str, str]:
    def number(value: float | None) -> str:
        return "-" if value is None else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"

    states, scores = ranked.states, ranked.scores
    middle = ">" * ranked.median_is_lower_bound + number(ranked.median)
    return (
        str(ranked.rank or "-"),
        middle if ranked.rank else "-",
        number(min(scores, default=None)),
        number(max(scores, default=None)),
        ", ".join(f"{states[state]} {state}" for state in STATES if states[state]),
        f"{ranked.variant.key}-*",
        ranked.variant.label,
    )


def _outcome_cells(outcome: TrialResult | None, skill: Metric | None) -> dict[str, Any]:
    return {
        "state": state_of(outcome),
        "score": skill.value if skill else None,
        "lower_bound": skill.is_lower_bound if skill else None,
        "cause": outcome.cause if outcome else None,
    } | (skill.counts() if skill else {})


def _varied(ranked_variants: Sequence[VariantResult]) -> list[layers.Layer]:
    """For each, its value of every setting that the sweep varies."""
    names = dict.fromkeys(name for ranked in ranked_variants for name in ranked.variant.varied)
    tables = (settings.as_layer(ranked.variant.config) for ranked in ranked_variants)
    return [{name: table.get(name) for name in names} for table in tables]


def _csv(records: Iterable[dict[str, Any]]) -> bytes:
    rows, text = list(records), io.StringIO()
    writer = csv.DictWriter(text, dict.fromkeys(name for row in rows for name in row))
    writer.writeheader()
    writer.writerows({name: _cell(value) for name, value in row.items()} for row in rows)
    return text.getvalue().encode()


def _cell(value: Any) -> str:
    if isinstance(value, str) and value.startswith(FORMULA_STARTS):
        return f"'{value}"  # or a spreadsheet would run it
    return "" if value is None else spell_value(value)
