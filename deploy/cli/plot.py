"""Draw the learning curves of runs, or export them as CSV or for TensorBoard."""

import argparse
import sys
from contextlib import suppress
from typing import get_args

from deploy import api
from deploy.cli import options
from deploy.cli.options import bounded, place
from deploy.tools.plots import DEFAULT_PANELS, FOLLOW_SECONDS, FORMATS, PANEL_NAMES, WINDOW, Axis


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Runs that differ only in seed are drawn as their median, in a band from the lowest to "
        "the highest. A run may still be training."
    )
    add = parser.add_argument
    add(
        "runs",
        nargs="+",
        type=place,
        metavar="RUN",
        help="A run directory, a sweep's, or a folder of runs; a path or a URL.",
    )
    add("--x", choices=get_args(Axis), default="frames", help="The horizontal axis [frames].")
    add(
        "--panels",
        type=_panel_names,
        default=DEFAULT_PANELS,
        metavar="NAME,...",
        help=f"Any of {', '.join(PANEL_NAMES)}; or all [the first {len(DEFAULT_PANELS)}].",
    )
    add(
        "--window",
        type=bounded(int, 1, 10_000),
        default=WINDOW,
        metavar="N",
        help=f"Episodes in a running mean [{WINDOW}].",
    )
    add("--separate", action="store_true", help="Draw a line for each run, and no bands.")
    add(
        "--out",
        type=_figure_file,
        metavar="FILE",
        help=f"The figure, as {', '.join(FORMATS)} [a new plot.png, unless exporting].",
    )
    add("--csv", type=place, metavar="DIR", help="Export each run's tables to DIR/RUN/*.csv.")
    add("--tensorboard", type=place, metavar="DIR", help="Export the curves as event files.")
    add("--overwrite", action="store_true", help="Replace files that exist.")
    add(
        "--follow",
        action="store_true",
        help=f"Renew it all every {FOLLOW_SECONDS} s, until the runs end or Ctrl-C.",
    )


def run(arguments: argparse.Namespace) -> int:
    api.plot(**options.keywords(arguments), on_progress=_say)
    return 0


def _say(line: str) -> None:
    with suppress(BrokenPipeError):  # A closed pipe must not stop the other files being written.
        print(line, file=sys.stderr if line.startswith("warning") else sys.stdout, flush=True)


def _figure_file(text: str) -> str:
    if not text.lower().endswith(tuple(f".{ending}" for ending in FORMATS)):
        raise argparse.ArgumentTypeError(f"must end in .{', .'.join(FORMATS)} (got {text!r})")
    return text


def _panel_names(text: str) -> tuple[str, ...]:
    names = tuple(name.strip() for name in text.split(","))
    if unknown := [name for name in names if name not in (*PANEL_NAMES, "all")]:
        raise argparse.ArgumentTypeError(
            f"there is no {unknown[0]!r}; choose from {', '.join(PANEL_NAMES)}"
        )
    return names
