"""A snapshot of a run for the display, /metrics and status.json, with bottleneck analysis."""

import time

from pydantic import BaseModel

from actors.envs import task_class
from common.metrics import Metric, StoredMetric
from common.text import aligned, clock_time, number
from deploy.run.lease import LeaseHolder
from deploy.runtime.base import Role, WorkerInfo

ENDED = ("finished", "stopped", "failed", "lost")

UNITS: dict[Role, str] = {
    "actor": "decisions",
    "replay": "transitions",
    "learner": "updates",
    "evaluator": "decisions",
}
LIMITED_BY: dict[Role, str] = {
    "learner": "they wait for the learner; it takes a faster device or a lower replay.ratio",
    "replay": "they wait for replay; raise actor.chunk_decisions or learner.prefetch",
}


class Stage(BaseModel):
    rate: float
    """Items per second, in the stage's unit from UNITS."""
    waiting_share: float | None
    items: int
    busy_seconds: float
    waiting_seconds: float
    restarts: int


class Status(BaseModel):
    run: str
    env: str
    state: str
    """One of starting, filling, training, paused and saving, or one of ENDED."""
    written_at: float
    driver: LeaseHolder
    first_step_at: float | None = None
    """Unix time of this start's first game step."""
    seconds: float
    seconds_left: float | None
    frames: int
    decisions: int
    episodes: int
    updates: int
    samples: int
    target_syncs: int
    frames_per_second: float
    replay_ratio: float | None
    replay_transitions: int
    replay_bytes: int
    weight_lag: int | None
    epsilon: float | None
    lr: float | None
    loss: float | None
    q: float | None
    score: float | None
    reward: float | None
    latest_skill: StoredMetric | None
    best_skill: StoredMetric | None
    actors: int
    """The number of actors that are running."""
    actors_wanted: int
    spare_cores: int | None
    """The cores that no actor or learner thread uses, or None on a cluster."""
    bottleneck: Role | None
    stages: dict[Role, Stage]
    workers: list[WorkerInfo]
    checkpoints: int
    checkpoint_bytes: int
    checkpoint_saved_at: float | None
    save_failures: dict[str, int]
    metrics_url: str
    answers: dict[str, str | None]
    """Maps each recent scale request to why it was refused, or to None if it was accepted."""

    @property
    def metric(self) -> type[Metric]:
        return task_class(self.env).metric

    @property
    def skills(self) -> dict[str, Metric]:
        """The skills of the "latest" and the "best" agent, for those that have been evaluated."""
        stored = {"latest": self.latest_skill, "best": self.best_skill}
        return {agent: self.metric.from_stored(each) for agent, each in stored.items() if each}

    def describe_skill(self, agent: str) -> str:
        return str(self.skills.get(agent, "not judged yet"))


def find_bottleneck(stages: dict[Role, Stage]) -> Role | None:
    """The rate limiter ties actors to the learner, so whichever waits less sets the pace."""
    actor, replay, learner = (stages[role].waiting_share for role in ("actor", "replay", "learner"))
    if learner is None:
        return None
    if actor is None:
        return "actor"
    if replay is not None and replay < min(actor, learner):
        return "replay"
    return "learner" if learner <= actor else "actor"


def why_more_actors_cannot_help(status: Status) -> str | None:
    driver = status.driver.pid, status.driver.host
    if {(worker.pid, worker.node) for worker in status.workers} == {driver}:
        return "a --serial run has one process; resume it without --serial"
    if status.bottleneck in LIMITED_BY:
        return LIMITED_BY[status.bottleneck]
    if status.spare_cores is not None and status.spare_cores <= 0:
        return "the learner and the actors already fill this machine's cores"
    return None


def describe(status: Status) -> str:
    lines = [
        f"{status.run}: {status.state} after {clock_time(status.seconds)} of training; "
        f"{status.frames:,} frames, {status.updates:,} updates",
        f"best agent: {status.describe_skill('best')}",
    ]
    saved_at = status.checkpoint_saved_at
    lines.append(
        "checkpoint: " + (f"{clock_time(time.time() - saved_at)} old" if saved_at else "none yet")
    )
    if failures := sum(status.save_failures.values()):
        lines.append(f"warning: {failures:,} saves have failed; see the log")
    if status.state == "lost":
        lines.append("Its driver is dead or frozen, or cannot write its status.")
    if status.state in ENDED:
        return "\n".join(lines)

    rows = [["stage", "running", "pending", "restarts", "waiting", "rate"]]
    for role, stage in status.stages.items():
        states = [worker.state for worker in status.workers if worker.role == role]
        counts = states.count("running"), states.count("pending") + states.count("starting")
        waiting, rate = number(stage.waiting_share, ".0%"), f"{stage.rate:,.0f} {UNITS[role]}/s"
        rows.append([role, *map(str, counts), str(stage.restarts), waiting, rate])
    lines += ["", *aligned(rows, "<>>>><")]
    reason = why_more_actors_cannot_help(status)
    advice = f"More actors cannot help: {reason}." if reason else "Add actors with flapx scale."
    verdict = f"{status.bottleneck}. {advice}" if status.bottleneck else "not known yet"
    return "\n".join([*lines, "", f"bottleneck: {verdict}", f"metrics: {status.metrics_url}"])
