"""A run's history, as tables that stay small however long it lasts."""

import msgpack
import numpy as np

from common.errors import InputError
from common.storage import Folder

HISTORY = "history.msgpack"
TABLES = {
    # Each table has a row limit and column names.
    "progress": (
        8192,
        "seconds frames decisions updates episodes epsilon lr loss q score reward weight_lag",
    ),
    "episodes": (65_536, "episode seconds frames score reward length"),
    "evaluations": (8192, "seconds decisions updates pipes deaths reward"),
}
METRIC_COLUMNS = ("pipes", "deaths", "reward")
"""The evaluation columns that a metric may fill. Those that it does not use hold NaN."""


class History:
    def __init__(self, saved: bytes | None = None) -> None:
        self._tables = {name: Table(rows, names.split()) for name, (rows, names) in TABLES.items()}
        if saved is None:
            return
        try:
            for name, record in msgpack.unpackb(saved).items():
                self._tables[name].load_record(record)
        except (LookupError, TypeError, AttributeError, ArithmeticError) as error:
            raise ValueError("it is not a history") from error

    def __getitem__(self, name: str) -> Table:
        return self._tables[name]

    def encode(self) -> bytes:
        return msgpack.packb({name: table.to_record() for name, table in self._tables.items()})


def read_history(run: Folder) -> History:
    """Reads a run's history, which is empty in its first seconds."""
    try:
        return History(run.read(HISTORY))
    except FileNotFoundError:
        return History()
    except ValueError as error:
        raise InputError(f"{run}/{HISTORY} is damaged, or of a newer flapx") from error


class Table:
    """A table that keeps every `stride`-th row. When full, it doubles the stride."""

    def __init__(self, most_rows: int, columns: list[str]) -> None:
        self._buffer = np.zeros(most_rows, [(column, "<f8") for column in columns])
        self._length = 0
        self.stride = 1
        self.offered = 0

    @property
    def rows(self) -> np.ndarray:
        return self._buffer[: self._length]

    def extend(self, **columns: object) -> None:
        """Appends rows given as arrays, single values or a mix. None is stored as NaN."""
        arrays = np.broadcast_arrays(
            *(np.array(value, float, ndmin=1) for value in columns.values())
        )
        first, self.offered = self.offered, self.offered + len(arrays[0])
        while -(-self.offered // self.stride) > len(self._buffer):
            self._replace(self.rows[::2].copy())
            self.stride *= 2
        kept = [array[-first % self.stride :: self.stride] for array in arrays]
        start, self._length = self._length, self._length + len(kept[0])
        for name, values in zip(columns, kept, strict=True):
            self._buffer[name][start : self._length] = values

    def to_record(self) -> dict:
        columns = {name: self.rows[name].tobytes() for name in self.rows.dtype.names or ()}
        return {"stride": self.stride, "offered": self.offered, "columns": columns}

    def load_record(self, record: dict) -> None:
        self.stride, self.offered = record["stride"], record["offered"]
        self._length = -(-self.offered // self.stride)
        for name, values in record["columns"].items():
            self.rows[name] = np.frombuffer(values, "<f8")

    def _replace(self, rows: np.ndarray) -> None:
        self._length = len(rows)
        self.rows[:] = rows
