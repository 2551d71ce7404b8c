"""Watch an agent play in a window, or record it to a GIF or MP4."""

import argparse

from actors import SHIPPED
from common.text import counted
from deploy import api
from deploy.cli import options
from deploy.cli.options import bounded

MOST_SECONDS = 3600


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    text = "A run directory, for its best agent, or one checkpoint; by default the shipped agent."
    add("run", nargs="?", default=SHIPPED, type=options.place, metavar="RUN", help=text)
    add("--record", metavar="FILE", help="Write FILE.gif or FILE.mp4; this needs no screen.")
    add("--panel", action="store_true", help="Also show the network's input and its Q-values.")
    add(
        "--seconds",
        type=bounded(float, 0.01, MOST_SECONDS),
        metavar="S",
        help=f"Stop after this much play, at most {MOST_SECONDS}. For a recording the default is "
        f"{api.RECORDED_SECONDS}, or {api.RECORDED_SECONDS_FOR_EPISODES} with --episodes.",
    )
    add("--episodes", type=bounded(int, 1, 10**7), metavar="N", help="Stop after this many.")
    add(
        "--every",
        type=bounded(int, 1, 10),
        default=1,
        metavar="N",
        help="Show only every Nth frame, for a smaller file; the speed stays true.",
    )
    options.add_seed(parser)
    options.add_game_changes(parser)
    parser.epilog = "Esc, q or Ctrl-C closes the window. Ctrl-C ends a recording and keeps it."


def run(arguments: argparse.Namespace) -> int:
    from rich import filesize

    hint = "; Esc closes" if arguments.record is None else "; Ctrl-C keeps the recording"
    with options.spinner("loading the agent", hint) as show:
        stats = api.play(**options.keywords(arguments), on_progress=show)
    print(
        f"{stats.seconds:,.1f} s of play in {counted(stats.episodes, 'episode')}, "
        f"best {stats.measure} {stats.best:,g}{' (interrupted)' * stats.interrupted}"
    )
    if stats.ended_by_default:
        print("That is the default limit; --seconds sets another.")
    if stats.file:
        print(f"wrote {stats.file} ({filesize.decimal(stats.file.stat().st_size)})")
    return 0
