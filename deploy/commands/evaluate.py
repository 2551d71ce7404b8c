"""Measure an agent's skill in greedy play of the real game, or compare several."""

import argparse
import json
import time
from typing import TYPE_CHECKING, NamedTuple

from common.errors import InputError
from common.skill import Merit
from deploy.commands.options import bounded, place
from deploy.driving.signals import StopSignal

if TYPE_CHECKING:
    from actors.agent import Agent
    from deploy.commands.scorecard import Scorecard

DEFAULT_SECONDS, DEFAULT_EPISODES, DEFAULT_MAX_PIPES = 60, 10, 1000
OTHER_EPISODES = 100


class Limits(NamedTuple):
    episodes: int | None
    max_pipes: int | None
    seconds: float | None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "runs",
        nargs="+",
        type=place,
        metavar="RUN",
        help="A run directory, for its best agent, or one checkpoint. Several play the same seeds.",
    )
    add(
        "--episodes",
        type=bounded(int, 1, 10**7),
        metavar="N",
        help=f"Play this many episodes; {DEFAULT_EPISODES} with --max-pipes or several runs, "
        f"and {OTHER_EPISODES} in another environment.",
    )
    add(
        "--max-pipes",
        type=bounded(int, 1, 10**12),
        metavar="N",
        help=f"End an episode here; {DEFAULT_MAX_PIPES} where episodes are counted.",
    )
    add(
        "--seconds",
        type=bounded(float, 0.01, 10**7),
        metavar="S",
        help=f"Stop each run after this long; {DEFAULT_SECONDS} where episodes are not counted.",
    )
    add("--seed", type=bounded(int, 0, 2**53), default=0, metavar="S", help="Of the first game.")
    add("--simulator", action="store_true", help="Fly in the simulator, which is much faster.")
    add("--json", action="store_true", help="Print the result as JSON.")


def run(arguments: argparse.Namespace) -> int:
    from actors.agent import load_agent
    from deploy.commands import scorecard
    from deploy.hosting.workers import use_threads

    use_threads(1)
    agents = [load_agent(run) for run in arguments.runs]
    if len(games := {agent.config.env.id for agent in agents}) > 1:
        raise InputError(f"these runs play different games: {', '.join(sorted(games))}")
    limits = _limits(arguments, agents[0].config.env.is_flappy)
    cards: list[Scorecard] = []
    with StopSignal() as stop:
        for name, agent in zip(arguments.runs, agents, strict=True):
            if not (stop.requested and cards):
                cards.append(_fly(name, agent, arguments, limits, stop))
    if arguments.json:
        reports = [card.as_dict() for card in cards]
        print(json.dumps(reports if len(agents) > 1 else reports[0]))
    else:
        print(scorecard.compare(cards) if len(agents) > 1 else cards[0])
    return 0


def _limits(arguments: argparse.Namespace, is_flappy: bool) -> Limits:
    episodes, max_pipes, seconds = arguments.episodes, arguments.max_pipes, arguments.seconds
    if not is_flappy:
        if max_pipes or arguments.simulator:
            raise InputError("--max-pipes and --simulator are only for Flappy Bird")
        return Limits(episodes or (None if seconds else OTHER_EPISODES), None, seconds)
    # In equal time a faster network would fly further, so runs are compared on equal episodes.
    if episodes or max_pipes or (len(arguments.runs) > 1 and not seconds):
        return Limits(episodes or DEFAULT_EPISODES, max_pipes or DEFAULT_MAX_PIPES, seconds)
    return Limits(None, None, seconds or DEFAULT_SECONDS)


def _fly(
    name: str, agent: Agent, arguments: argparse.Namespace, limits: Limits, stop: StopSignal
) -> Scorecard:
    from rich.console import Console
    from rich.text import Text

    from actors.scoring import score
    from deploy.commands.scorecard import Scorecard, tally

    backend = "simulator" if arguments.simulator else "real"
    episodes, max_pipes, seconds = limits
    started = shown = time.monotonic()
    with Console(stderr=True).status("playing") as spinner:

        def should_stop(merit: Merit) -> bool:
            nonlocal shown
            if (now := time.monotonic()) - shown > 0.2:
                shown = now
                text = f"{name}, {now - started:.0f} s: {tally(merit)}; Ctrl-C reports now"
                spinner.update(Text(text))
            return stop.requested or (seconds is not None and now - started >= seconds)

        result = score(agent, backend, arguments.seed, should_stop, episodes, max_pipes or 0)
    took = time.monotonic() - started
    return Scorecard(name, agent, result, backend, arguments.seed, max_pipes, took, stop.requested)
