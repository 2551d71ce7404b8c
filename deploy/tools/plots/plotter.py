"""Writes the figure, CSV files and TensorBoard events of `flapx plot`, once or repeatedly."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.progress import Progress

from actors.envs import task_for
from common.errors import InputError
from common.plugins import require
from common.storage import Folder
from deploy.run.history import METRIC_COLUMNS, TABLES
from deploy.tools.plots import FOLLOW_SECONDS, Axis
from deploy.tools.plots.curves import Timeline
from deploy.tools.plots.panels import Panel, choose_panels
from deploy.tools.plots.runs import Run, by_settings, each_alone, find_runs, is_live

CSV_FILES = {table: f"{table}.csv" for table in TABLES}
EVENT_FILE = "events.out.tfevents.flapx"


@dataclass
class Plotter:
    """Writes the requested outputs. Each destination is as the user typed it, or None."""

    figure: str | None
    csv: str | None
    tensorboard: str | None
    axis: Axis
    panel_names: Sequence[str]
    window: int
    separate: bool
    overwrite: bool
    on_progress: Callable[[str], None]
    _own_files: set[str] = field(default_factory=set)
    _said: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        if self.tensorboard is not None:
            if not Folder.at(self.tensorboard).is_local:
                raise InputError(f"--tensorboard: {self.tensorboard} is not on this machine")
            self._event_files = EventFiles()

    def run(self, places: Sequence[Folder], follow: bool) -> None:
        def renew() -> bool:
            """Writes the outputs, and returns whether any run was live just before that."""
            runs = find_runs(places)
            more = follow and any(map(is_live, [*places, *(run.folder for run in runs)]))
            self._write(runs)
            return more

        if more := renew():
            self._say("following until training ends; Ctrl-C stops")
        with suppress(KeyboardInterrupt):
            while more:
                time.sleep(FOLLOW_SECONDS)
                more = renew()

    def _write(self, runs: Sequence[Run]) -> None:
        panels = choose_panels(self.panel_names, self.window, [run.config for run in runs])
        self._require_free(runs)
        if self.figure is not None:
            with _writing("--out", self.figure):
                self._draw(runs, panels, Folder.at(self.figure))
            self._say(f"figure: {self.figure}")
        if self.csv is not None:
            with _writing("--csv", self.csv), _progress("CSV", len(runs)) as advance:
                for run in runs:
                    write_tables(run, Folder.at(self.csv) / run.name)
                    advance()
            self._say(f"CSV: {self.csv}")
        if self.tensorboard is not None:
            root = Path(Folder.at(self.tensorboard).path)
            with _writing("--tensorboard", root), _progress("TensorBoard", len(runs)) as advance:
                for run in runs:
                    self._event_files.write(run, root / run.name, panels, self.axis)
                    advance()
            self._say(f"TensorBoard: {self.tensorboard}")

    def _draw(self, runs: Sequence[Run], panels: Sequence[Panel], file: Folder) -> None:
        from deploy.tools.plots import figure  # An export need not wait for Matplotlib to import.

        found = each_alone(runs) if self.separate else by_settings(runs)
        shown = found[: figure.MOST_GROUPS]
        if len(found) > len(shown):
            self._say(f"warning: drew only the first {len(shown)} of {len(found):,} groups of runs")
        with _progress("drawing", sum(len(group.runs) for group in shown)) as advance:
            drawing = figure.draw(shown, panels, self.axis, advance)
            picture = figure.encode(drawing, file.name.rpartition(".")[2].lower())
        file.parent.write(file.name, picture)

    def _require_free(self, runs: Sequence[Run]) -> None:
        files = [] if self.figure is None else [Folder.at(self.figure)]
        for place, names in ((self.csv, CSV_FILES.values()), (self.tensorboard, [EVENT_FILE])):
            if place is not None:
                files += [Folder.at(place) / run.name / name for run in runs for name in names]
        for file in files:
            is_foreign = str(file) not in self._own_files and not self.overwrite
            if is_foreign and file.name in file.parent.names():
                raise InputError(f"{file} exists; add --overwrite, or choose another place")
            self._own_files.add(str(file))

    def _say(self, line: str) -> None:
        if line not in self._said:
            self._said.add(line)
            self.on_progress(line)


def unused_figure_name() -> str:
    names = chain(["plot.png"], (f"plot-{number}.png" for number in count(2)))
    return next(name for name in names if not Path(name).exists())


@contextmanager
def _writing(flag: str, place: object) -> Iterator[None]:
    try:
        yield
    except (PermissionError, NotADirectoryError, IsADirectoryError, FileExistsError) as error:
        raise InputError(f"{flag}: cannot write to {place}: {error}") from error


@contextmanager
def _progress(what: str, runs: int) -> Iterator[Callable[[], None]]:
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task(what, total=runs)
        yield lambda: progress.advance(task)


def write_tables(run: Run, folder: Folder) -> None:
    history = run.history()
    for table, file in CSV_FILES.items():
        rows = history[table].rows
        names = [name for name in rows.dtype.names or () if _applies(run, table, name)]
        lines = map(",".join, [names, *zip(*(_cells(rows[name]) for name in names), strict=True)])
        folder.write(file, ("\n".join(lines) + "\n").encode())


def _applies(run: Run, table: str, column: str) -> bool:
    metric = task_for(run.config.env).metric
    if table == "evaluations" and column in METRIC_COLUMNS:
        return column in metric.history_columns
    return column != "score" or metric.episode_field == "score"


def _cells(values: np.ndarray) -> list[str]:
    """Formats values exactly, with no decimal point for counts and an empty cell for NaN."""
    distinct, places = np.unique(values, return_inverse=True)  # Most values repeat.
    texts = [repr(value).removesuffix(".0").replace("nan", "") for value in distinct.tolist()]
    return np.array(texts, object)[places].tolist()


class EventFiles:
    """Writes TensorBoard event files. Later exports of a run append, so TensorBoard can follow."""

    def __init__(self) -> None:
        self._event = require("tensorboard.compat.proto.event_pb2", "tensorboard").Event
        self._records = require("tensorboard.summary.writer.record_writer", "tensorboard")
        self._last_steps: dict[Path, dict[str, int]] = {}

    def write(self, run: Run, folder: Path, panels: Sequence[Panel], axis: Axis) -> None:
        timeline, now = Timeline(run.history(), axis), time.time()
        is_new = folder not in self._last_steps
        last_steps = self._last_steps.setdefault(folder, {})
        events = [self._event(wall_time=now, file_version="brain.Event:2")] * is_new
        for panel in (panel for panel in panels if panel.suits(run.config)):
            for x, y in zip(*panel.trace(timeline).line, strict=True):
                if (step := round(x)) > last_steps.get(panel.name, -1):
                    last_steps[panel.name] = step
                    summary = {"value": [{"tag": panel.name, "simple_value": y}]}
                    events.append(self._event(wall_time=now, step=step, summary=summary))
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / EVENT_FILE).open("wb" if is_new else "ab") as file:
            writer = self._records.RecordWriter(file)
            for event in events:
                writer.write(event.SerializeToString())
