"""One snapshot of a run, which the display, /metrics and status.json all show."""

from pydantic import BaseModel

from common.config import FLAPPY_BIRD
from common.skill import Merit
from deploy.run.claim import Holder
from deploy.runtime import Role, WorkerInfo

ENDED = ("finished", "stopped", "failed", "lost")


class Stage(BaseModel):
    rate: float
    """Per second, in its own unit."""
    waiting_share: float | None
    items: int
    busy_seconds: float
    waiting_seconds: float
    restarts: int


class Status(BaseModel):
    run: str
    env: str = FLAPPY_BIRD
    state: str
    """starting, filling, training, paused, saving, or one of ENDED."""
    written_at: float
    driver: Holder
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
    latest_skill: Merit | None
    best_skill: Merit | None
    actors: int
    """Those that are running."""
    actors_wanted: int
    spare_cores: int | None
    """On one machine, those that no actor or learner thread has."""
    bottleneck: Role | None
    stages: dict[Role, Stage]
    workers: list[WorkerInfo]
    checkpoints: int
    checkpoint_bytes: int
    checkpoint_saved_at: float | None
    save_failures: dict[str, int]
    metrics_url: str
    answers: dict[str, str | None]
    """To the latest requests to scale."""


def find_bottleneck(stages: dict[Role, Stage]) -> Role | None:
    """The limiter ties actors and learner together, so the one that waits less sets the pace."""
    actor, replay, learner = (stages[role].waiting_share for role in ("actor", "replay", "learner"))
    if learner is None:
        return None
    if actor is None:
        return "actor"
    if replay is not None and replay < min(actor, learner):
        return "replay"
    return "learner" if learner <= actor else "actor"
