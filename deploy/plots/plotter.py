"""Writes the figure and the exports that `flapx plot` was asked for, once or again and again."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from common.errors import InputError
from common.storage import Folder
from deploy.plots import events, groups, tables
from deploy.plots.choices import Axis
from deploy.plots.panels import Panel, choose_panels
from deploy.plots.runs import Run


def unused_figure_name() -> str:
    names = chain(["plot.png"], (f"plot-{number}.png" for number in count(2)))
    return next(name for name in names if not Path(name).exists())


@dataclass
class Plotter:
    """Its places are as the user typed them, and None where nothing is wanted."""

    figure: str | None
    csv: str | None
    tensorboard: str | None
    axis: Axis
    panel_names: Sequence[str]
    window: int
    separate: bool
    overwrite: bool
    _own_files: set[str] = field(default_factory=set)
    _said: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        if self.tensorboard is not None:
            if not Folder.at(self.tensorboard).is_local:
                raise InputError(f"--tensorboard: {self.tensorboard} is not on this machine")
            self._event_files = events.EventFiles()

    def write(self, runs: Sequence[Run]) -> None:
        panels = choose_panels(self.panel_names, self.window, [run.config for run in runs])
        self._require_free(runs)
        if self.figure is not None:
            with _writing("--out", self.figure):
                self._draw(runs, panels, Folder.at(self.figure))
            self._say(f"figure: {self.figure}")
        if self.csv is not None:
            with _writing("--csv", self.csv), _progress("CSV", len(runs)) as advance:
                for run in runs:
                    tables.write_tables(run, Folder.at(self.csv) / run.name)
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
        from deploy.plots import canvas, figure  # an export need not wait for matplotlib

        found = groups.each_alone(runs) if self.separate else groups.by_settings(runs)
        shown = found[: figure.MOST_GROUPS]
        if len(found) > len(shown):
            self._say(f"warning: drew only the first {len(shown)} of {len(found):,} groups of runs")
        with _progress("drawing", sum(len(group.runs) for group in shown)) as advance:
            drawing = figure.draw(shown, panels, self.axis, advance)
            picture = canvas.encode(drawing, file.name.rpartition(".")[2].lower())
        file.parent.write(file.name, picture)

    def _require_free(self, runs: Sequence[Run]) -> None:
        files = [] if self.figure is None else [Folder.at(self.figure)]
        for place, names in ((self.csv, tables.FILES.values()), (self.tensorboard, [events.FILE])):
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
            stream = sys.stderr if line.startswith("warning") else sys.stdout
            with suppress(BrokenPipeError):  # the other files are still wanted
                print(line, file=stream, flush=True)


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
