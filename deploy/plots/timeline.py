"""Places the rows of a history's tables on one axis, which not every table has a column for."""

import numpy as np

from deploy.plots.choices import Axis
from deploy.plots.curves import Curve
from deploy.run.history import History


class Timeline:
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
            return _lasting(rows[self._axis])
        shared = "frames" if table == "episodes" else "decisions"
        known, wanted = (np.append(0, _lasting(progress[name])) for name in (shared, self._axis))
        at = _lasting(rows[shared])
        # A long run's progress is strided, so its last row can be minutes old.
        beyond = np.maximum(at - known[-1], 0) * wanted[-1] / (known[-1] or 1)
        return np.interp(at, known, wanted) + beyond


def _lasting(counts: np.ndarray) -> np.ndarray:
    """A new learner goes back to a checkpoint. The updates that it lost then take no room."""
    return np.fmin.accumulate(counts[::-1])[::-1]
