"""A ranking as a table to read, and as CSV."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

from common import layers, settings
from common.settings import spell_value
from common.skill import Skill
from deploy.sweeps.outcome import Outcome
from deploy.sweeps.ranking import STATES, Standing, is_lower_bound, state_of
from deploy.watch.wording import aligned

MOST_LINES = 30
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_text(league: Sequence[Standing]) -> str:
    rows = [("rank", "median", "lowest", "highest", "seeds", "runs", "settings")]
    rows += [_text_row(standing) for standing in league[:MOST_LINES]]
    lines = aligned(rows, ">>>><<<")
    if len(league) > MOST_LINES:
        lines.append(f"and {len(league) - MOST_LINES:,} more")
    return "\n".join([f"By {league[0].measure}, in greedy play on fresh seeds:", *lines])


def ranking_csv(standings: Sequence[Standing]) -> bytes:
    return _csv(
        {
            "rank": standing.rank,
            "label": standing.variant.label,
            "measure": standing.measure,
            "median": standing.median if standing.rank else None,
            "lower_bound": standing.median_is_lower_bound if standing.rank else None,
            "lowest": min(standing.scores, default=None),
            "highest": max(standing.scores, default=None),
            **{state: standing.states[state] for state in STATES},
            "runs": f"{standing.variant.key}-*",
            **varied,
        }
        for standing, varied in zip(standings, _varied(standings), strict=True)
    )


def trials_csv(standings: Sequence[Standing]) -> bytes:
    return _csv(
        {"run": trial.name, "label": standing.variant.label, "seed": trial.seed}
        | _outcome_cells(outcome)
        | varied
        for standing, varied in zip(standings, _varied(standings), strict=True)
        for trial, outcome in standing.seeds
    )


def _text_row(standing: Standing) -> tuple[str, str, str, str, str, str, str]:
    def number(value: float | None) -> str:
        return "-" if value is None else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"

    states, scores = standing.states, standing.scores
    middle = ">" * standing.median_is_lower_bound + number(standing.median)
    return (
        str(standing.rank or "-"),
        middle if standing.rank else "-",
        number(min(scores, default=None)),
        number(max(scores, default=None)),
        ", ".join(f"{states[state]} {state}" for state in STATES if states[state]),
        f"{standing.variant.key}-*",
        standing.variant.label,
    )


def _outcome_cells(outcome: Outcome | None) -> dict[str, Any]:
    skill = outcome.skill if outcome else None
    return {
        "state": state_of(outcome),
        "score": skill.value if skill else None,
        "lower_bound": is_lower_bound(outcome) if skill else None,
        "cause": outcome.cause if outcome else None,
    } | (skill._asdict() if isinstance(skill, Skill) else {})


def _varied(standings: Sequence[Standing]) -> list[layers.Layer]:
    """For each, its value of every setting that the sweep varies."""
    names = dict.fromkeys(name for standing in standings for name in standing.variant.varied)
    tables = (settings.as_layer(standing.variant.config) for standing in standings)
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
