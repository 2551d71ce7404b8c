"""The distributions of a random search."""

from collections.abc import Callable
from functools import partial
from math import exp, floor, log, log10
from typing import Any, get_args

from common import settings
from common.errors import InputError

KINDS = ("log", "uniform", "choice")
DIGITS = 3  # enough to search with, and few enough to read in a table

Distribution = Callable[[float], Any]
"""Turns a number from [0, 1) into a setting's value."""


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
    """Looks through `| None` and Annotated."""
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
