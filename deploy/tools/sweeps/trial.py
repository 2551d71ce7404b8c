"""One trial, on whichever node it was sent to: an ordinary serial run, and then its score."""

import socket
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import ValidationError, field_validator

from common.errors import Diverged, InputError, last_line
from common.formats import FORMAT, Versioned
from common.metrics import StoredMetric
from common.storage import Folder
from deploy.driver.plan import make_job_plan
from deploy.driver.signals import StopSignal
from deploy.run import lease
from deploy.tools.sweeps.file import Scoring

POLL_SECONDS = 0.3

RESULT_FILE = "outcome.json"


@dataclass(frozen=True)
class TrialSpec:
    """All that a trial needs to know."""

    sweep_dir: str
    driver: lease.LeaseHolder
    name: str
    given: dict[str, Any]
    scoring: Scoring


class StopRequest(StopSignal):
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


def why_unreachable(spec: TrialSpec) -> str | None:
    """On a disk that is not shared, the same path would work, and the run would be lost."""
    try:
        sweep = Folder.at(spec.sweep_dir)
        holder = lease.holder(sweep, lease.newest_number(sweep))
        if holder is not None and holder.process == spec.driver.process:
            return None
        cause = "give a path that all nodes share, or a URL such as s3://bucket/sweep"
    except (OSError, InputError) as error:
        cause = last_line(error)
    return f"--run-dir: node {socket.gethostname()} does not see {spec.sweep_dir}; {cause}"


def run_trial(spec: TrialSpec, stop_request: StopRequest) -> TrialResult | None:
    """None if it was recalled. It raises what may go better at another try."""
    if stop_request.requested:
        return None
    from deploy.driver.launch import train  # imports torch, which the sweep's driver does without
    from deploy.runtime.launchers import SerialLauncher

    run_dir = f"{spec.sweep_dir}/{spec.name}"
    try:
        if not train(make_job_plan(run_dir, None, spec.given), SerialLauncher(), stop_request):
            return None
        return _score(run_dir, spec.scoring, stop_request)
    except Diverged as error:
        return TrialResult(state="diverged", cause=str(error))
    except InputError as error:
        return TrialResult(state="failed", cause=str(error))


def _score(run_dir: str, scoring: Scoring, stop_request: StopRequest) -> TrialResult | None:
    """On fresh seeds: the evaluator's own figure for the agent that it picked would flatter it."""
    from actors.agent import load_agent
    from actors.scoring import score

    agent, deadline = load_agent(run_dir), time.monotonic() + scoring.seconds

    def should_stop(_: object) -> bool:
        return stop_request.requested or time.monotonic() > deadline

    result = score(agent, "auto", 0, should_stop, scoring.episodes, scoring.max_pipes)
    if stop_request.requested:
        return None
    if not len(result.episodes):
        cause = f"its episodes did not end within sweep.score.seconds ({scoring.seconds:g})"
        return TrialResult(state="failed", scoring=scoring, cause=cause)
    skill = result.skill.stored()
    return TrialResult(state="finished", skill=skill, summary=str(result), scoring=scoring)


class TrialResult(Versioned):
    """How a trial ended. A trial that has a result is not run again."""

    format: int = FORMAT
    state: Literal["finished", "diverged", "failed"]
    skill: StoredMetric | None = None
    summary: str = ""
    """The score in words, with its interval."""
    scoring: Scoring | None = None
    cause: str = ""

    @field_validator("cause", mode="before")
    @classmethod
    def _as_unicode(cls, cause: str) -> str:
        """It may hold a path whose bytes the locale could not decode."""
        return str(cause).encode(errors="surrogateescape").decode(errors="replace")

    def __str__(self) -> str:
        if self.state == "failed":
            return f"failed: {self.cause}"
        return self.summary or self.cause


def read_result(run: Folder, scoring: Scoring) -> TrialResult | None:
    """None if there is still work to do, if only to score its agent in another way."""
    try:
        outcome = TrialResult.parse(run.read(RESULT_FILE), run)
    except FileNotFoundError, ValidationError:
        return None
    return outcome if outcome.scoring in (None, scoring) else None


def write_result(run: Folder, outcome: TrialResult) -> None:
    run.write(RESULT_FILE, outcome.model_dump_json(indent=2, exclude_none=True).encode())
