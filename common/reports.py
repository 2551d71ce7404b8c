"""What each worker tells the driver."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from common.messages import Counts, Weights
from common.metrics import Metric

LEARNER_COUNTERS = ("updates", "samples", "target_syncs")


@dataclass(frozen=True)
class ActorReport:
    decisions: int
    """Since the last report."""
    epsilon: float
    """The mean over its games."""
    gone: bool
    """It was told to leave, and replay has all that it played."""
    first_step_at: float | None = None
    """Unix time."""


@dataclass(frozen=True)
class ReplayReport:
    counts: Counts
    transitions: int
    bytes: int
    ready: bool
    """Whether it has collected enough for learning to start."""
    newest_version: int | None
    """Of the weights behind the latest chunk."""
    episodes: np.ndarray
    """Those that ended since the last report."""


class LearnerReport(NamedTuple):
    updates: int
    samples: int
    target_syncs: int
    lr: float | None = None
    loss: float | None = None
    q: float | None = None
    """Means since the last report; None if there was no update."""


@dataclass(frozen=True)
class Evaluation:
    updates: int
    decisions: int
    skill: Metric


class HighScore(NamedTuple):
    """The evaluator's round with the highest lower bound: the bar for the next best agent."""

    skill: Metric
    rounds: int = 1
    """How many it is the highest of. The more, the luckier it is, and the more a test allows."""


@dataclass(frozen=True)
class Best:
    weights: Weights
    skill: Metric
    high_score: HighScore | None = None
    """None if it is from an earlier start, and has not been scored in this one."""
    rechecked: bool = False
    """Whether `skill` is from other games than those that it was chosen by."""


@dataclass(frozen=True)
class EvaluatorReport:
    decisions: int
    evaluations: list[Evaluation]
    best: Best | None
    """Set when it has changed."""
