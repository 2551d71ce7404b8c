"""A run directory as the library shows it."""

from typing import TYPE_CHECKING, Any

import numpy as np

from common import checkpoint, layers, settings
from common.storage import Folder
from deploy.run import run_info
from deploy.run.history import TABLES, read_history

if TYPE_CHECKING:
    from deploy.monitoring.status import Status


class Run:
    """A run that has ended or is training. Each property reads its files anew.

    It can be given wherever a path to the run can.
    """

    def __init__(self, run_dir: str) -> None:
        self._folder = Folder.at(run_dir)
        run_info.read(self._folder)  # This refuses a folder that holds no run.
        self.path = str(self._folder)
        """The run directory, as an absolute path or a URL."""

    @property
    def settings(self) -> dict[str, Any]:
        """The settings, in tables as in a config file."""
        return layers.nest(settings.as_layer(settings.build(run_info.read(self._folder).settings)))

    @property
    def status(self) -> Status:
        """What `flapx status --json` prints, as attributes."""
        from deploy.monitoring.control import ControlClient

        return ControlClient(self._folder).status()

    @property
    def history(self) -> dict[str, dict[str, np.ndarray]]:
        """The tables "progress", "episodes" and "evaluations", as `pandas.DataFrame` takes them."""
        history = read_history(self._folder)
        tables = {name: history[name].rows for name in TABLES}
        return {
            name: {column: rows[column].copy() for column in rows.dtype.names or ()}
            for name, rows in tables.items()
        }

    @property
    def checkpoints(self) -> list[str]:
        """The checkpoints' paths, oldest first."""
        kinds: list[checkpoint.Kind] = [*checkpoint.RESUMABLE, "best"]
        return [*map(str, reversed(checkpoint.committed(self._folder, kinds)))]

    def __fspath__(self) -> str:
        return self.path

    def __repr__(self) -> str:
        return f"Run({self.path!r})"
