"""One trial, on whichever node it was sent to: an ordinary serial run, and then its score."""

import socket
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from common.errors import Diverged, InputError, last_line
from common.skill import Returns
from common.storage import Folder
from deploy.driving.signals import StopSignal
from deploy.plan import make_job_plan
from deploy.run import claim
from deploy.sweeps.file import Scoring
from deploy.sweeps.outcome import Outcome

POLL_SECONDS = 0.3


@dataclass(frozen=True)
class Order:
    """All that a trial needs to know."""

    sweep_dir: str
    driver: claim.Holder
    name: str
    given: dict[str, Any]
    scoring: Scoring


class Recall(StopSignal):
    """The sweep's request to stop. A trial's process belongs to Ray, and so do its signals."""

    def __init__(self, ask: Callable[[], bool]) -> None:
        self._ask = ask
        self._answer, self._next_poll = False, 0.0

    @property
    def requested(self) -> bool:
        if not self._answer and (now := time.monotonic()) >= self._next_poll:
            self._answer, self._next_poll = self._ask(), now + POLL_SECONDS
        return self._answer

    def install(self) -> None:
        pass


def why_unreachable(order: Order) -> str | None:
    """On a disk that is not shared, the same path would work, and the run would be lost."""
    try:
        sweep = Folder.at(order.sweep_dir)
        holder = claim.holder(sweep, claim.newest_number(sweep))
        if holder is not None and holder.process == order.driver.process:
            return None
        cause = "give a path that all nodes share, or a URL such as s3://bucket/sweep"
    except (OSError, InputError) as error:
        cause = last_line(error)
    return f"--run-dir: node {socket.gethostname()} does not see {order.sweep_dir}; {cause}"


def run_trial(order: Order, recall: Recall) -> Outcome | None:
    """None if it was recalled. It raises what may go better at another try."""
    if recall.requested:
        return None
    from deploy.hosting.sites import OneProcess
    from deploy.launch import train  # imports torch, which the sweep's driver does without

    run_dir = f"{order.sweep_dir}/{order.name}"
    try:
        if not train(make_job_plan(run_dir, None, order.given), OneProcess(), recall):
            return None
        return _score(run_dir, order.scoring, recall)
    except Diverged as error:
        return Outcome(state="diverged", cause=str(error))
    except InputError as error:
        return Outcome(state="failed", cause=str(error))


def _score(run_dir: str, scoring: Scoring, recall: Recall) -> Outcome | None:
    """On fresh seeds: the evaluator's own figure for the agent that it picked would flatter it."""
    from actors.agent import load_agent
    from actors.scoring import score

    agent, deadline = load_agent(run_dir), time.monotonic() + scoring.seconds

    def should_stop(_: object) -> bool:
        return recall.requested or time.monotonic() > deadline

    result = score(agent, "auto", 0, should_stop, scoring.episodes, scoring.max_pipes)
    skill = result.skill
    if recall.requested:
        return None
    if isinstance(skill, Returns) and not skill.episodes:
        cause = f"its episodes did not end within sweep.score.seconds ({scoring.seconds:g})"
        return Outcome(state="failed", scoring=scoring, cause=cause)
    return Outcome(state="finished", skill=skill, summary=str(result), scoring=scoring)
