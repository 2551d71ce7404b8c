"""Exports a history's tables as CSV."""

import numpy as np

from common.storage import Folder
from deploy.plots.runs import Run
from deploy.run.history import TABLES

FILES = {table: f"{table}.csv" for table in TABLES}


def write_tables(run: Run, folder: Folder) -> None:
    history = run.history()
    for table, file in FILES.items():
        rows = history[table].rows
        names = [name for name in rows.dtype.names or () if _applies(run, table, name)]
        lines = map(",".join, [names, *zip(*(_cells(rows[name]) for name in names), strict=True)])
        folder.write(file, ("\n".join(lines) + "\n").encode())


def _applies(run: Run, table: str, column: str) -> bool:
    if run.config.env.is_flappy:
        return (table, column) != ("evaluations", "reward")
    return column not in ("score", "pipes", "deaths")


def _cells(values: np.ndarray) -> list[str]:
    """Exact; counts have no decimal point, and what was not measured is empty."""
    distinct, places = np.unique(values, return_inverse=True)  # most values repeat
    texts = [repr(value).removesuffix(".0").replace("nan", "") for value in distinct.tolist()]
    return np.array(texts, object)[places].tolist()
