"""Measure an agent's skill in greedy play of the real game, or compare several."""

import argparse
import ctypes
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

from actors import SHIPPED
from deploy import api
from deploy.cli import options
from deploy.cli.options import bounded, place


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "runs",
        nargs="*",
        default=[SHIPPED],
        type=place,
        metavar="RUN",
        help="A run directory, for its best agent, or one checkpoint; by default the shipped "
        "agent. Several play the same seeds.",
    )
    add(
        "--episodes",
        type=bounded(*api.LIMITS["episodes"]),
        metavar="N",
        help="Play this many episodes; 10 with --max-pipes or several runs, "
        "and 100 in another environment.",
    )
    add(
        "--max-pipes",
        type=bounded(*api.LIMITS["max_pipes"]),
        metavar="N",
        help="End an episode here; 1000 where episodes are counted.",
    )
    add(
        "--seconds",
        type=bounded(*api.LIMITS["seconds"]),
        metavar="S",
        help="Stop each run after this long; 60 where episodes are not counted.",
    )
    options.add_seed(parser)
    add("--simulator", action="store_true", help="Fly in the simulator, which is much faster.")
    add("--json", action="store_true", help="Print the result as JSON.")
    options.add_game_changes(parser)


def run(arguments: argparse.Namespace) -> int:
    with (
        _printing_to_stderr(),
        options.spinner("loading the agent", "; Ctrl-C reports now") as show,
    ):
        cards = api.evaluate(**options.keywords(arguments, "json"), on_progress=show)

    from deploy.tools.scorecard import compare

    several = len(arguments.runs) > 1
    if arguments.json:
        reports = [card.as_dict() for card in cards]
        print(json.dumps(reports if several else reports[0]))
    else:
        print(compare(cards) if several else cards[0])
    return 0


@contextmanager
def _printing_to_stderr() -> Iterator[None]:
    """Keeps what an environment prints out of the result, also from C or from another process."""
    original = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        if os.name == "posix":
            ctypes.CDLL(None).fflush(None)
        os.dup2(original, 1)
        os.close(original)
