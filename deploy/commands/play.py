"""Watch an agent play in a window, or record it to a GIF or MP4."""

import argparse
from typing import TYPE_CHECKING

from deploy.commands.options import bounded, place
from deploy.driving.signals import StopSignal

if TYPE_CHECKING:
    from deploy.show.showing import Tally

DEFAULT_SECONDS, DEFAULT_SECONDS_FOR_EPISODES, MOST_SECONDS = 20, 300, 3600


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "run",
        type=place,
        metavar="RUN",
        help="A run directory, for its best agent, or one checkpoint.",
    )
    add("--record", metavar="FILE", help="Write FILE.gif or FILE.mp4; this needs no screen.")
    add("--panel", action="store_true", help="Also show the network's input and its Q-values.")
    add(
        "--seconds",
        type=bounded(float, 0.01, MOST_SECONDS),
        metavar="S",
        help=f"Stop after this much play, at most {MOST_SECONDS}. For a recording the default is "
        f"{DEFAULT_SECONDS}, or {DEFAULT_SECONDS_FOR_EPISODES} with --episodes.",
    )
    add("--episodes", type=bounded(int, 1, 10**7), metavar="N", help="Stop after this many.")
    add(
        "--every",
        type=bounded(int, 1, 10),
        default=1,
        metavar="N",
        help="Show only every Nth frame, for a smaller file; the speed stays true.",
    )
    add("--seed", type=bounded(int, 0, 2**53), default=0, metavar="S", help="Of the first game.")
    parser.epilog = "Esc, q or Ctrl-C closes the window. Ctrl-C ends a recording and keeps it."


def run(arguments: argparse.Namespace) -> int:
    from rich import filesize
    from rich.console import Console

    from deploy.commands.output import output_path
    from deploy.show import outlets
    from deploy.watch.wording import counted

    seconds, path = arguments.seconds, None
    if arguments.record is None:
        outlet = outlets.to_window(f"flapx: {arguments.run}")
    else:
        path = output_path(arguments.record, outlets.SUFFIXES)
        outlet = outlets.to_file(path)
        seconds = seconds or (
            DEFAULT_SECONDS_FOR_EPISODES if arguments.episodes else DEFAULT_SECONDS
        )
    doing, hint = ("recording", "Ctrl-C keeps it") if path else ("playing", "Esc closes")
    limit = f" of {seconds:g}" if seconds else ""

    with Console(stderr=True).status("loading the agent") as spinner:
        from actors.agent import load_agent
        from deploy.hosting.workers import use_threads
        from deploy.show.showing import show

        use_threads(1)
        agent = load_agent(arguments.run)
        measure = agent.config.env.measure
        reported = -1

        def should_stop(tally: Tally) -> bool:
            nonlocal reported
            if int(tally.seconds) > reported:
                reported = int(tally.seconds)
                spinner.update(f"{doing}: {reported}{limit} s, {measure} {tally.score:,g}; {hint}")
            return stop.requested

        with StopSignal() as stop:
            tally = show(
                agent,
                outlet,
                should_stop,
                seed=arguments.seed,
                seconds=seconds,
                episodes=arguments.episodes,
                every=arguments.every,
                with_panel=arguments.panel,
            )

    episodes = counted(tally.episodes, "episode")
    print(
        f"{tally.seconds:,.1f} s of play in {episodes}, best {measure} {tally.best:,g}"
        f"{' (interrupted)' * stop.requested}"
    )
    if path:
        if not arguments.seconds and tally.seconds >= seconds:
            print("That is the default limit; --seconds sets another.")
        print(f"wrote {path} ({filesize.decimal(path.stat().st_size)})")
    return 0
