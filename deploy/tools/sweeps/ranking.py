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


def state_of(trial_result: TrialResult | None) -> str:
    return "unfinished" if trial_result is None else trial_result.state


@dataclass
class VariantResult:
    """The results of one variant over all its seeds, and its place in the ranking."""

    variant: Variant
    seeds: list[tuple[Trial, TrialResult | None]] = field(default_factory=list)
    rank: int | None = None

    @property
    def states(self) -> Counter[str]:
        return Counter(state_of(trial_result) for _, trial_result in self.seeds)

    @property
    def task(self) -> Task:
        return task_for(self.variant.config.env)

    def skill_of(self, result: TrialResult | None) -> Metric | None:
        return self.task.metric.from_stored(result.skill) if result and result.skill else None

    @property
    def skills(self) -> list[Metric]:
        return [skill for _, trial_result in self.seeds if (skill := self.skill_of(trial_result))]

    @property
    def scores(self) -> list[float]:
        return [skill.value for skill in self.skills]

    @property
    def median(self) -> float | None:
        """The median score. A diverged seed counts as the worst, and a failed one is left out."""
        return median(counted) if (counted := self._counted) else None

    @property
    def median_is_lower_bound(self) -> bool:
        bounds = [skill.value for skill in self.skills if skill.is_lower_bound]
        return bool(bounds) and min(bounds) <= median_high(self._counted)

    @property
    def order(self) -> tuple[float, ...]:
        """The sort key, highest first. A lower bound beats an exact score of the same value."""
        return self.median is not None, self.median or 0, self.median_is_lower_bound

    @property
    def measure(self) -> str:
        return self.task.metric_title

    @property
    def _counted(self) -> list[float]:
        return self.scores + [-inf] * self.states["diverged"]


def rank(trials: Sequence[Trial], by_trial: Mapping[str, TrialResult]) -> list[list[VariantResult]]:
    """Returns one ranking for each environment, since their scores are not comparable."""
    rankings: defaultdict[str, dict[str, VariantResult]] = defaultdict(dict)
    for trial in trials:
        variant = trial.variant
        result = rankings[variant.config.env.id].setdefault(variant.key, VariantResult(variant))
        result.seeds.append((trial, by_trial.get(trial.name)))
    return [_assign_ranks(list(ranking.values())) for ranking in rankings.values()]


def _assign_ranks(ranking: list[VariantResult]) -> list[VariantResult]:
    """Sorts the best first. Ties share a rank, and a missing or diverged median gets none."""
    ranking.sort(key=lambda result: result.order, reverse=True)
    places: dict[tuple[float, ...], int] = {}
    for place, result in enumerate(ranking, 1):
        if result.median is not None and result.median > -inf:
            result.rank = places.setdefault(result.order, place)
    return ranking


def as_text(ranking: Sequence[VariantResult]) -> str:
    rows = [("rank", "median", "lowest", "highest", "seeds", "runs", "settings")]
    rows += [_text_row(result) for result in ranking[:MOST_LINES]]
    lines = aligned(rows, ">>>><<<")
    if len(ranking) > MOST_LINES:
        lines.append(f"and {len(ranking) - MOST_LINES:,} more")
    return "\n".join([f"By {ranking[0].measure}, in greedy play on fresh seeds:", *lines])


def ranking_csv(results: Sequence[VariantResult]) -> bytes:
    return _csv(
        {
            "rank": result.rank,
            "label": result.variant.label,
            "measure": result.measure,
            "median": result.median if result.rank else None,
            "lower_bound": result.median_is_lower_bound if result.rank else None,
            "lowest": min(result.scores, default=None),
            "highest": max(result.scores, default=None),
            **{state: result.states[state] for state in STATES},
            "runs": f"{result.variant.key}-*",
            **varied,
        }
        for result, varied in zip(results, _varied(results), strict=True)
    )


def trials_csv(results: Sequence[VariantResult]) -> bytes:
    return _csv(
        {"run": trial.name, "label": result.variant.label, "seed": trial.seed}
        | _trial_cells(trial_result, result.skill_of(trial_result))
        | varied
        for result, varied in zip(results, _varied(results), strict=True)
        for trial, trial_result in result.seeds
    )


def _text_row(result: VariantResult) -> tuple[str, str, str, str, str, str, str]:
    def number(value: float | None) -> str:
        return "-" if value is None else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"

    states, scores = result.states, result.scores
    middle = ">" * result.median_is_lower_bound + number(result.median)
    return (
        str(result.rank or "-"),
        middle if result.rank else "-",
        number(min(scores, default=None)),
        number(max(scores, default=None)),
        ", ".join(f"{states[state]} {state}" for state in STATES if states[state]),
        f"{result.variant.key}-*",
        result.variant.label,
    )


def _trial_cells(trial_result: TrialResult | None, skill: Metric | None) -> dict[str, Any]:
    return {
        "state": state_of(trial_result),
        "score": skill.value if skill else None,
        "lower_bound": skill.is_lower_bound if skill else None,
        "cause": trial_result.cause if trial_result else None,
    } | (skill.counts() if skill else {})


def _varied(results: Sequence[VariantResult]) -> list[layers.Layer]:
    """Returns each variant's values for all the settings that the sweep varies."""
    names = dict.fromkeys(name for result in results for name in result.variant.varied)
    tables = (settings.as_layer(result.variant.config) for result in results)
    return [{name: table.get(name) for name in names} for table in tables]


def _csv(records: Iterable[dict[str, Any]]) -> bytes:
    rows, text = list(records), io.StringIO()
    writer = csv.DictWriter(text, dict.fromkeys(name for row in rows for name in row))
    writer.writeheader()
    writer.writerows({name: _cell(value) for name, value in row.items()} for row in rows)
    return text.getvalue().encode()


def _cell(value: Any) -> str:
    if isinstance(value, str) and value.startswith(FORMULA_STARTS):
        return f"'{value}"  # Without the quote, a spreadsheet would run it as a formula.
    return "" if value is None else spell_value(value)
