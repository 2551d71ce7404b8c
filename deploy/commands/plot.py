"""Draw the learning curves of runs, or export them as CSV or for TensorBoard."""

import argparse
import time
from contextlib import suppress
from typing import get_args

from deploy.commands.options import bounded, place
from deploy.plots.choices import DEFAULT_PANELS, FORMATS, PANEL_NAMES, WINDOW, Axis

FOLLOW_SECONDS = 10  # how often a run saves its history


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
    from common.storage import Folder
    from deploy.plots.plotter import Plotter, unused_figure_name
    from deploy.plots.runs import find_runs, is_live

    exporting = arguments.csv or arguments.tensorboard
    plotter = Plotter(
        figure=arguments.out or (None if exporting else unused_figure_name()),
        csv=arguments.csv,
        tensorboard=arguments.tensorboard,
        axis=arguments.x,
        panel_names=arguments.panels,
        window=arguments.window,
        separate=arguments.separate,
        overwrite=arguments.overwrite,
    )
    places = [*map(Folder.at, arguments.runs)]

    def renew() -> bool:
        """Returns whether there is more to come, as known before the histories were read."""
        runs = find_runs(places)
        more = arguments.follow and any(map(is_live, [*places, *(run.folder for run in runs)]))
        plotter.write(runs)
        return more

    if more := renew():
        print("following until training ends; Ctrl-C stops", flush=True)
    with suppress(KeyboardInterrupt):
        while more:
            time.sleep(FOLLOW_SECONDS)
            more = renew()
    return 0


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
