"""Measure an agent's skill, in greedy play of the real game."""

import argparse
import json
import time
from typing import TYPE_CHECKING, Any

from common.skill import Skill
from deploy.options import bounded
from deploy.signals import StopSignal

if TYPE_CHECKING:
    from actors.scoring import Score

DEFAULT_SECONDS, DEFAULT_EPISODES, DEFAULT_MAX_PIPES = 60, 10, 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run", metavar="RUN", help="A run directory, for its best agent, or one checkpoint.")
    add(
        "--episodes",
        type=bounded(int, 1, 10**7),
        metavar="N",
        help=f"Play this many episodes; {DEFAULT_EPISODES} if only --max-pipes is given.",
    )
    add(
        "--max-pipes",
        type=bounded(int, 1, 10**12),
        metavar="N",
        help=f"End an episode here; {DEFAULT_MAX_PIPES} if only --episodes is given.",
    )
    add(
        "--seconds",
        type=bounded(float, 0.01, 10**7),
        metavar="S",
        help=f"Stop after this long; {DEFAULT_SECONDS} if neither of the above is given.",
    )
    add("--seed", type=bounded(int, 0, 2**53), default=0, metavar="S", help="Of the first game.")
    add("--simulator", action="store_true", help="Fly in the simulator, which is much faster.")
    add("--json", action="store_true", help="Print the result as JSON.")


def run(arguments: argparse.Namespace) -> int:
    from rich.console import Console

    from actors.agent import load_agent
    from actors.scoring import score
    from deploy.workers import use_threads

    use_threads(1)
    agent = load_agent(arguments.run)
    episodes, max_pipes, seconds = arguments.episodes, arguments.max_pipes, arguments.seconds
    if episodes or max_pipes:
        episodes, max_pipes = episodes or DEFAULT_EPISODES, max_pipes or DEFAULT_MAX_PIPES
    else:
        seconds = seconds or DEFAULT_SECONDS
    can_simulate = agent.config.env.model_copy(update={"backend": "auto"}).simulated
    backend = "simulator" if arguments.simulator and can_simulate else "real"
    started = shown = time.monotonic()

    with StopSignal() as stop, Console(stderr=True).status("flying") as spinner:

        def should_stop(skill: Skill) -> bool:
            nonlocal shown
            if (now := time.monotonic()) - shown > 0.2:
                shown = now
                spinner.update(f"{now - started:.0f} s: {_tally(skill)}; Ctrl-C reports now")
            return stop.requested or (seconds is not None and now - started >= seconds)

        result = score(agent, backend, arguments.seed, should_stop, episodes, max_pipes or 0)

    report = _report(result) | {
        "checkpoint": str(agent.source.folder),
        "game": backend,
        "pipe_gap": agent.config.env.pipe_gap,
        "seed": arguments.seed,
        "max_pipes": max_pipes,
        "seconds": round(time.monotonic() - started, 2),
        "interrupted": stop.requested,
    }
    print(json.dumps(report) if arguments.json else _describe(result.skill, report))
    return 0


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _tally(skill: Skill) -> str:
    return f"{_count(skill.pipes, 'pipe')}, {_count(skill.deaths, 'death')}"


def _report(result: "Score") -> dict[str, Any]:
    return {
        "pipes": result.skill.pipes,
        "deaths": result.skill.deaths,
        "pipes_per_death": result.skill.pipes_per_death,
        "interval": result.skill.interval,
        "episodes": len(result.episodes),
        "mean_reward": float(result.episodes["reward"].mean()),
        "mean_score": float(result.episodes["score"].mean()),
        "best_score": int(result.episodes["score"].max()),
    }


def _describe(skill: Skill, report: dict[str, Any]) -> str:
    game = "the real game" if report["game"] == "real" else "the simulator"
    if report["pipe_gap"] != 100:
        game += f" with a gap of {report['pipe_gap']}"
    cap = f" of up to {report['max_pipes']:,} pipes" if report["max_pipes"] else ""
    return (
        f"{skill}\n"
        f"{_tally(skill)} in {_count(report['episodes'], 'episode')}{cap}, on {game}"
        f"{' (interrupted)' * report['interrupted']}\n"
        f"best score {report['best_score']:,}, mean reward {report['mean_reward']:,.1f}\n"
        f"agent: {report['checkpoint']}"
    )
