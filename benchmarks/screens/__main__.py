"""The whole screen, every look and Atari, beside the peers. All of it takes about 12 hours.

    make screens [ARGS="--only REGEX"]

Each result is kept in benchmarks/screens/results, so a second try resumes. After a change to the
code, delete those of flapx.
"""

import argparse
import re
import timeit
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.results import recalled, remembered
from benchmarks.screens import ours
from benchmarks.screens.scores import atari, random_play

RESULTS = Path(__file__).with_name("results")
SEEDS = 301, 302, 303  # The presets were tuned on other seeds.
MORE_SEEDS = 304, 305  # The default preset must be good on every one of five.
GAMES = "Breakout", "SpaceInvaders", "Qbert"
PEERS = "sb3-ppo", "sb3-dqn"
PONG_GOAL, PONG_LENGTH = 18, {"minutes": 6}

Result = dict[str, Any]


def runs() -> Iterator[tuple[str, Callable[[], Result]]]:
    for seed in SEEDS:
        at = {"seed": seed}
        yield f"screen-{seed}", partial(ours.run, at | {"preset": "screen"}, 1000, 149)
        yield f"looks-{seed}", partial(ours.run_in_every_look, at)
        yield f"pong-{seed}", partial(ours.run, at | atari("Pong") | PONG_LENGTH, PONG_GOAL, 29.5)
        for game in GAMES:
            yield f"{game.lower()}-{seed}", partial(ours.run_whole_games, at | atari(game))
    for seed in MORE_SEEDS:
        yield f"looks-{seed}", partial(ours.run_in_every_look, {"seed": seed})
    sticky = {"seed": SEEDS[0], "minutes": 10} | atari("Pong", sticky=True)
    yield "sticky-pong", partial(ours.run, sticky, PONG_GOAL, 59.5)
    for peer in PEERS:
        yield f"pong-{peer}", partial(run_peer, peer, atari("Pong"), PONG_GOAL, 150)
        for game in GAMES:
            yield f"{game.lower()}-{peer}", partial(run_peer, peer, atari(game), None, 600)
    for game in GAMES:
        yield f"{game.lower()}-random", partial(random_play, game)


def run_peer(peer: str, settings: dict[str, Any], goal: float | None, every: float) -> Result:
    """Uses a new process, so that the peer's start-up is counted as flapx's is."""
    from benchmarks.screens import sb3  # Only the peers' environment has it.

    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(sb3.run, peer.removeprefix("sb3-"), settings, goal, every).result()


def with_machine_speed(measure: Callable[[], Result]) -> Result:
    """Adds the seconds of a fixed loop before and after, which show whether two runs compare."""
    loop = timeit.Timer("sum(i * i for i in range(10**7))")
    before, result, after = min(loop.repeat(2, 1)), measure(), min(loop.repeat(2, 1))
    return result | {"loop seconds": [round(before, 2), round(after, 2)]}


def summary(result: Result) -> str:
    if "random" in result:
        return f"{result['random']:g}"
    if "looks" in result:
        pipes, deaths = zip(*(each["simulator"] for each in result["looks"].values()), strict=True)
        real = [*map(sum, zip(*(each["real"] for each in result["looks"].values()), strict=True))]
        return (
            f"at most {max(deaths)} deaths in {min(pipes):,} pipes in any look, {sum(deaths)} in "
            f"all; on the real game {real[1]} in {real[0]:,}"
        )
    curve = " ".join(f"{seconds:.0f}s:{score:g}" for seconds, score in result.get("curve", ()))
    return f"best {result['best']:g} after {result['decisions']:,} decisions; {curve}"


def lead(game: str) -> float | None:
    """Returns our median score above random play, as a multiple of the best peer's."""
    found = {
        who: result
        for who in (*SEEDS, *PEERS, "random")
        if (result := recalled(f"{game.lower()}-{who}", RESULTS))
    }
    if len(found) <= len(SEEDS) + len(PEERS):
        return None
    floor = found["random"]["random"]
    our_score = median(found[seed]["best"] for seed in SEEDS)
    return (our_score - floor) / (max(found[peer]["best"] for peer in PEERS) - floor)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", default="", metavar="REGEX", help="Run only names that match.")
    only = parser.parse_args().only
    for name, measure in runs():
        if re.search(only, name):
            remembered(name, partial(with_machine_speed, measure), RESULTS)
        if result := recalled(name, RESULTS):
            print(f"{name}: {summary(result)}", flush=True)
    for game in GAMES:
        if (ratio := lead(game)) is not None:
            print(f"{game}: {ratio:.1f}x the best peer's score above random")


if __name__ == "__main__":
    main()
