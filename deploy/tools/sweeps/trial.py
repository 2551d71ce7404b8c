"""Runs one trial on its node as an ordinary serial run, then scores it and stores the result."""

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
    """Everything that a trial needs to run. It is sent to the trial's node."""

    sweep_dir: str
    driver: lease.LeaseHolder
    name: str
    given: dict[str, Any]
    scoring: Scoring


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
        """Cleans the text, which may hold a path with bytes that the locale could not decode."""
        return str(cause).encode(errors="surrogateescape").decode(errors="replace")

    def __str__(self) -> str:
        if self.state == "failed":
            return f"failed: {self.cause}"
        return self.summary or self.cause


class StopRequest(StopSignal):
    """Polls for the sweep's request to stop, since Ray owns the signals of a trial's process."""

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
    """Detects a disk that is not shared, where the path would work but the run would be lost."""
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
    """Returns None if the trial was asked to stop. Errors that a retry may cure are raised."""
    if stop_request.requested:
        return None
    from deploy.driver.launch import train  # The sweep's driver avoids this import of torch.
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
    """Scores on fresh seeds, since the evaluation that selected the agent is biased upwards."""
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


def read_result(run: Folder, scoring: Scoring) -> TrialResult | None:
    """Returns None if the trial has no result, or was scored with other scoring settings."""
    try:
        result = TrialResult.parse(run.read(RESULT_FILE), run)
    except FileNotFoundError, ValidationError:
        return None
    return result if result.scoring in (None, scoring) else None


def write_result(run: Folder, result: TrialResult) -> None:
    run.write(RESULT_FILE, result.model_dump_json(indent=2, exclude_none=True).encode())
