"""Turns a history's tables into curves, and smooths and thins them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from deploy.run.history import History
from deploy.tools.plots import Axis

POINTS = 600  # This is about one point for each pixel across a panel.


class Curve(NamedTuple):
    x: np.ndarray
    """The x values never decrease."""
    y: np.ndarray


class Band(NamedTuple):
    x: np.ndarray
    low: np.ndarray
    middle: np.ndarray
    high: np.ndarray


def finite(curve: Curve) -> Curve:
    known = np.isfinite(curve.x) & np.isfinite(curve.y)
    return Curve(curve.x[known], curve.y[known])


def running_mean(curve: Curve, window: int) -> Curve:
    """Averages each value with those before it, using a shorter window at the start."""
    if not (count := len(curve.y)):
        return curve
    window = min(window, count)
    # A cumulative sum would be faster, but one huge loss would swamp all the later ones.
    sums = np.convolve(curve.y, np.ones(window))[:count]
    return Curve(curve.x, sums / np.minimum(np.arange(1, count + 1), window))


def thinned(curve: Curve) -> Curve:
    """Reduces the curve to the mean of each slice of x."""
    starts = _slice_starts(curve.x)
    sizes = np.diff(starts, append=len(curve.x))
    return Curve(*(np.add.reduceat(values, starts) / sizes for values in curve))


def ends(curve: Curve) -> Curve:
    """Keeps the last point of each slice of x, so that a running total still ends at the total."""
    lasts = np.append(_slice_starts(curve.x), len(curve.x))[1:] - 1
    return Curve(curve.x[lasts], curve.y[lasts])


def outline(curve: Curve) -> Band:
    """Keeps the extremes of each slice of x, so that no spike is lost."""
    starts, (x, mean) = _slice_starts(curve.x), thinned(curve)
    return Band(x, np.minimum.reduceat(curve.y, starts), mean, np.maximum.reduceat(curve.y, starts))


def band(curves: Sequence[Curve]) -> Band:
    """Returns the range and median of the curves that reach each x. No curve may be empty."""
    x = np.unique(np.concatenate([curve.x for curve in curves]))
    x = x[np.unique(np.linspace(0, len(x) - 1, POINTS).round().astype(int))]
    values = np.array([_values_at(x, curve) for curve in curves])
    return Band(x, np.nanmin(values, 0), np.nanmedian(values, 0), np.nanmax(values, 0))


def _values_at(x: np.ndarray, curve: Curve) -> np.ndarray:
    """Interpolates, and extends the ends a little, since seeds never end at quite the same x."""
    first, last = curve.x[0], curve.x[-1]
    slack = last * np.clip(1.5 / len(curve.x), 0.01, 0.15)
    return np.where((first - slack <= x) & (x <= last + slack), np.interp(x, *curve), np.nan)


def _slice_starts(x: np.ndarray) -> np.ndarray:
    """Points with equal x always share a slice, and others do only if there are too many."""
    starts = np.flatnonzero(np.diff(x, prepend=-np.inf))
    if len(starts) <= POINTS:
        return starts
    return np.unique(np.searchsorted(x, np.linspace(x[0], x[-1], POINTS, endpoint=False)))


class Timeline:
    """A view of a history that places the rows of every table on one x axis."""

    def __init__(self, history: History, axis: Axis) -> None:
        self._history = history
        self._axis = "seconds" if axis == "time" else axis

    def rows(self, table: str) -> np.ndarray:
        return self._history[table].rows

    def stride(self, table: str) -> int:
        return self._history[table].stride

    def column(self, table: str, name: str) -> Curve:
        return Curve(self.x(table), self.rows(table)[name])

    def x(self, table: str) -> np.ndarray:
        rows, progress = self.rows(table), self.rows("progress")
        if self._axis in (rows.dtype.names or ()):
            return _non_decreasing(rows[self._axis])
        shared = "frames" if table == "episodes" else "decisions"
        known, wanted = (
            np.append(0, _non_decreasing(progress[name])) for name in (shared, self._axis)
        )
        at = _non_decreasing(rows[shared])
        # A long run keeps only every nth progress row, so extrapolate beyond the last one.
        beyond = np.maximum(at - known[-1], 0) * wanted[-1] / (known[-1] or 1)
        return np.interp(at, known, wanted) + beyond


def _non_decreasing(counts: np.ndarray) -> np.ndarray:
    """Flattens the counts that a learner restart rolled back, so that they never decrease."""
    return np.fmin.accumulate(counts[::-1])[::-1]
