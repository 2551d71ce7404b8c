"""Reads and validates a sweep file, which is a config file with a [sweep] table."""

import difflib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from math import exp, floor, log, log10, prod
from pathlib import Path
from typing import Any, get_args

from pydantic import Field, TypeAdapter, ValidationError

from common import settings
from common.errors import InputError
from common.layers import Layer
from common.setting_types import Count, Section
from deploy.tools.plots import DEFAULT_PANELS, Axis, PanelName

MOST_TRIALS = 10_000
KINDS = ("log", "uniform", "choice")
DIGITS = 3  # Random draws keep this many digits, so that they are readable in a table.

Distribution = Callable[[float], Any]
"""Turns a number from [0, 1) into a setting's value."""


class Scoring(Section):
    """How each trial's best agent is scored. These are the flags of `flapx evaluate`."""

    episodes: Count = Field(default=64, ge=1, le=10**6)
    max_pipes: Count = Field(default=1000, ge=1, le=10**12)
    seconds: float = Field(default=300, gt=0)


class Plotting(Section):
    """What the sweep's curves show. These are the flags of `flapx plot`."""

    x: Axis = "frames"
    panels: tuple[PanelName, ...] = Field(default=DEFAULT_PANELS, min_length=1)


KEYS = (
    *("seeds", "samples", "random_seed", "cases"),
    *(f"score.{name}" for name in Scoring.model_fields),
    *(f"plot.{name}" for name in Plotting.model_fields),
)


@dataclass(frozen=True)
class SweepFile:
    base: Layer
    seeds: Sequence[int]
    cases: dict[str, Layer]
    """Each case's settings by name. A file without cases gets one empty, unnamed case."""
    grid: dict[str, list[Any]]
    random: dict[str, Distribution]
    samples: int
    random_seed: int
    scoring: Scoring
    plotting: Plotting


def read_sweep_file(path: Path) -> SweepFile:
    base = settings.read_file(path)
    if not (table := _take(base, "sweep.")):
        raise InputError(f"{path} has nothing in a [sweep] table; flapx sweep --help shows one")
    grid = {name: _values(name, values) for name, values in _take(table, "grid.").items()}
    random = _random(_take(table, "random."))
    _require_known_keys(table)
    if bool(random) != ("samples" in table):
        raise InputError("sweep.samples and [sweep.random] need each other")
    sweep = SweepFile(
        base,
        _seeds(table.get("seeds", [_checked("seed", Count, base.pop("seed", 0))])),
        _cases(table["cases"]) if "cases" in table else {"": {}},
        grid,
        random,
        _count("sweep.samples", table.get("samples", 1)),
        _checked("sweep.random_seed", Count, table.get("random_seed", 0)),
        _checked("sweep.score", Scoring, _take(table, "score.")),
        _checked("sweep.plot", Plotting, _take(table, "plot.")),
    )
    _require_one_source(sweep)
    sizes = [len(sweep.cases), *map(len, grid.values()), sweep.samples, len(sweep.seeds)]
    if (trials := prod(sizes)) > MOST_TRIALS:
        raise InputError(
            f"{' x '.join(f'{size:,}' for size in sizes if size > 1)} makes {trials:,} trials, "
            f"over the limit of {MOST_TRIALS:,}"
        )
    return sweep


def _take(layer: Layer, prefix: str) -> Layer:
    names = [name for name in layer if name.startswith(prefix)]
    return {name.removeprefix(prefix): layer.pop(name) for name in names}


def _checked(name: str, kind: Any, value: Any) -> Any:
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join([name, *(part for part in problem["loc"] if isinstance(part, str))])
        raise InputError(f"{where}: {problem['msg'].lower()} (got {problem['input']!r})") from error


def _count(name: str, value: Any) -> int:
    if not (count := _checked(name, Count, value)):
        raise InputError(f"{name}: must be at least 1")
    return count


def _require_known_keys(table: Layer) -> None:
    for key in table:
        head = key.partition(".")[0]
        if head == "cases" and key != head:
            raise InputError('sweep.cases: begin each with [[sweep.cases]] and name = "..."')
        if key not in KEYS:
            close = difflib.get_close_matches(key, KEYS, n=1, cutoff=0.7)
            close += difflib.get_close_matches(head, ["grid", "random", "cases"], n=1, cutoff=0.7)
            advice = f"it takes {', '.join(KEYS)}, grid.SETTING and random.SETTING"
            if close and close[0] != key:
                advice = f"did you mean {close[0]}?"
            raise InputError(f"[sweep] has no {key!r}; {advice}")


def _require_settings(where: str, names: Iterable[str]) -> None:
    known = dict(settings.setting_fields())
    for name in names:
        if name not in known:
            raise InputError(f"{where}: {settings.unknown_setting(name)}")
        if name == "seed":
            raise InputError(f"{where}: give seeds as sweep.seeds")


def _seeds(given: Any) -> Sequence[int]:
    if not isinstance(given, list):
        return range(_count("sweep.seeds", given))
    if not given:
        raise InputError("sweep.seeds: the list is empty")
    return list(dict.fromkeys(_checked("sweep.seeds", list[Count], given)))


def _values(name: str, values: Any) -> list[Any]:
    _require_settings("sweep.grid", [name])
    if not isinstance(values, list) or not values:
        raise InputError(f"sweep.grid.{name}: must be a list of values (got {values!r})")
    return values


def _random(table: Layer) -> dict[str, Distribution]:
    found: dict[str, Distribution] = {}
    for key, values in table.items():
        name, _, kind = key.rpartition(".")
        if kind not in KINDS or name in found:
            forms = "{log = [LOW, HIGH]}, {uniform = [LOW, HIGH]} or {choice = [...]}"
            raise InputError(f"sweep.random.{key}: give each setting one of {forms}")
        _require_settings("sweep.random", [name])
        found[name] = distribution(name, kind, values)
    return found


def _cases(tables: Any) -> dict[str, Layer]:
    cases: dict[str, Layer] = {}
    for table in _checked("sweep.cases", list[dict[str, Any]], tables) or [{}]:
        layer = settings.from_table(table)
        name = layer.pop("name", None)
        if not isinstance(name, str) or not name.strip():
            raise InputError('sweep.cases: each needs a name = "..."')
        if name in cases:
            raise InputError(f"sweep.cases: two are named {name!r}")
        _require_settings(f"case {name!r}", layer)
        cases[name] = layer
    return cases


def _require_one_source(sweep: SweepFile) -> None:
    """Refuses a setting that is varied in two places, where one would override the other."""
    in_cases = {name for case in sweep.cases.values() for name in case}
    sources = {"sweep.cases": in_cases, "sweep.grid": sweep.grid, "sweep.random": sweep.random}
    for name in [*sweep.grid, *sweep.random]:
        if len(places := [place for place, names in sources.items() if name in names]) > 1:
            raise InputError(f"{name} is in both {places[0]} and {places[1]}")


def distribution(name: str, kind: str, values: Any) -> Distribution:
    def refusal(need: str) -> InputError:
        return InputError(f"sweep.random.{name}: {kind} needs {need} (got {values!r})")

    if not isinstance(values, list) or not values:
        raise refusal("a list")
    if kind == "choice":
        return lambda share: values[int(share * len(values))]
    number = _number_type(dict(settings.setting_fields())[name].annotation)
    if number is None:
        raise refusal("a setting that is a number; use choice")
    are_numbers = all(type(value) in (int, float) and abs(value) < 1e300 for value in values)
    if len(values) != 2 or not are_numbers or values[0] >= values[1]:
        raise refusal("two numbers, the lower first")
    if kind == "log" and values[0] <= 0:
        raise refusal("numbers above 0")
    if number is int and any(value % 1 for value in values):
        raise refusal("whole numbers")
    return partial(_whole if number is int else _real, kind, *values)


def _number_type(annotation: Any) -> type | None:
    """Returns int or float for a numeric setting, looking through `| None` and Annotated."""
    while (inner := get_args(annotation)) and getattr(annotation, "__name__", "") != "tuple":
        annotation = inner[0]
    return annotation if annotation in (int, float) else None


def _between(kind: str, low: float, high: float, share: float) -> float:
    if kind == "log":
        return exp(_between("uniform", log(low), log(high), share))
    return low + share * (high - low)


def _whole(kind: str, low: float, high: float, share: float) -> int:
    return int(min(max(low, floor(_between(kind, low, high + 1, share))), high))


def _real(kind: str, low: float, high: float, share: float) -> float:
    shared_digits = max(0, floor(log10(max(abs(low), abs(high)) / (high - low))))
    rounded = float(f"{_between(kind, low, high, share):.{DIGITS + shared_digits}g}")
    return min(max(low, rounded), high)
