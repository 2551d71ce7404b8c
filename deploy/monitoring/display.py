"""Shows a run's progress as a live panel, or as plain lines where there is no terminal."""

import io
import logging
import time
from contextlib import suppress
from importlib import import_module
from typing import Any, Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from common.text import clock_time, number
from deploy.monitoring.status import Status

PLAIN_LINE_SECONDS = 10  # The interval grows from this, so a week prints under 1,000 lines.


class Display(logging.Handler):
    """Shows the status and, as a logging handler, prints log messages above it."""

    def __init__(self) -> None:
        super().__init__(logging.INFO)
        self._console = Terminal()
        self._live = Live(console=self._console, auto_refresh=False, transient=True)
        self._next_line = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):
            self._live.stop()

    def emit(self, record: logging.LogRecord) -> None:
        warning = record.levelno >= logging.WARNING
        self._console.say(
            f"{'warning: ' * warning}{record.getMessage()}", "yellow" if warning else None
        )

    def show(self, status: Status) -> None:
        if self._console.is_interactive:
            with suppress(OSError):
                self._live.start()
                self._live.update(panel(status), refresh=True)
        elif status.state != "starting" and time.monotonic() >= self._next_line:
            self._next_line = time.monotonic() + max(PLAIN_LINE_SECONDS, status.seconds / 100)
            skills = {"skill": _brief(status, "latest"), "best": _brief(status, "best")}
            cells = [f"{name} {value}" for name, value in (skills | figures(status)).items()]
            self._console.say("  ".join([clock_time(status.seconds), status.state, *cells]))


class NotebookDisplay(Display):
    """Redraws the panel in place, below a cell of a Jupyter notebook."""

    def __init__(self) -> None:
        super().__init__()
        self._output: Any = None

    def show(self, status: Status) -> None:
        console = Console(
            file=io.StringIO(),
            force_jupyter=False,
            force_terminal=True,
            width=100,
            markup=False,
            highlight=False,
        )
        with console.capture() as captured:
            console.print(panel(status))
        text = {"text/plain": captured.get()}
        if self._output is None:
            self._output = import_module("IPython.display").display(text, raw=True, display_id=True)
        else:
            self._output.update(text, raw=True)


def suitable_display() -> Display:
    return NotebookDisplay() if Terminal().is_jupyter else Display()


def panel(status: Status) -> RenderableType:
    left = status.seconds_left
    total = None if left is None else status.seconds + left
    heading = Table.grid(padding=(0, 2))
    bar = ProgressBar(total=total, completed=status.seconds, width=40)
    heading.add_row(status.state, bar, clock_time(status.seconds))
    table = Table(box=None, pad_edge=False, header_style="dim")
    for name in (cells := figures(status)):
        table.add_column(name, justify="right", min_width=7)
    table.add_row(*cells.values())
    latest = f"skill now:  {status.describe_skill('latest')}"
    best = f"best agent: {status.describe_skill('best')}"
    return Group(heading, latest, best, table, f"bottleneck: {status.bottleneck or '-'}")


class Terminal(Console):
    def __init__(self) -> None:
        super().__init__(markup=False, highlight=False, emoji=False)

    def say(self, text: str, style: str | None = None) -> None:
        with suppress(OSError):  # A closed terminal must not keep a run from saving.
            if self.is_interactive:
                self.print(text, style=style, soft_wrap=True)
            else:
                print(text, flush=True)


def figures(status: Status) -> dict[str, str]:
    exploring = status.reward if status.score is None else status.score
    return {
        "frames": f"{status.frames:,}",
        "frames/s": f"{status.frames_per_second:,.0f}",
        "updates/s": f"{status.stages['learner'].rate:,.0f}",
        "epsilon": number(status.epsilon, ".3f"),
        "exploring": number(exploring, ",.1f"),
        "loss": number(status.loss, ".4g"),
        "left": clock_time(status.seconds_left),
    }


def _brief(status: Status, agent: str) -> str:
    """Formats an agent's skill. A plus sign marks the lower bound that the panel would show."""
    skill = status.skills.get(agent)
    if skill is None:
        return "-"
    return f"{skill.interval[0]:,.1f}+" if skill.is_lower_bound else f"{skill.value:,.1f}"
