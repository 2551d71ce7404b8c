"""The reports that each worker sends to the driver."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from common.messages import Counts, Weights
from common.metrics import Metric

LEARNER_COUNTERS = ("updates", "samples", "target_syncs")


@dataclass(frozen=True)
class ActorReport:
    decisions: int
    """The number of decisions since the last report."""
    epsilon: float
    """The mean epsilon over the actor's environments."""
    gone: bool
    """Whether the actor was told to leave and replay has all of its experience."""
    first_step_at: float | None = None
    """When the actor first stepped its environments, in Unix time."""


@dataclass(frozen=True)
class ReplayReport:
    counts: Counts
    transitions: int
    bytes: int
    ready: bool
    """Whether it has collected enough for learning to start."""
    newest_version: int | None
    """The version of the weights that collected the latest chunk."""
    episodes: np.ndarray
    """The episodes that ended since the last report."""


class LearnerReport(NamedTuple):
    updates: int
    samples: int
    target_syncs: int
    lr: float | None = None
    loss: float | None = None
    q: float | None = None
    """`loss` and `q` are means since the last report, or None if there was no update."""


class SavedLearner(NamedTuple):
    """The learner's part of a checkpoint. It comes encoded, so that the driver needs no torch."""

    counters: LearnerReport
    agent_file: bytes
    learner_file: bytes


@dataclass(frozen=True)
class Evaluation:
    updates: int
    decisions: int
    skill: Metric


class HighScore(NamedTuple):
    """The evaluation round with the highest lower bound, which new agents are tested against."""

    skill: Metric
    rounds: int = 1
    """How many rounds it is the highest of. More rounds mean more luck, so the test is looser."""


@dataclass(frozen=True)
class Best:
    weights: Weights
    skill: Metric
    high_score: HighScore | None = None
    """None if the agent comes from before a resume and has not been scored again yet."""
    rechecked: bool = False
    """Whether `skill` comes from other episodes than those that selected the agent."""
    agent_file: bytes = b""
    """The agent as a checkpoint holds it. The evaluator adds it when it reports."""


@dataclass(frozen=True)
class EvaluatorReport:
    decisions: int
    evaluations: list[Evaluation]
    best: Best | None
    """The best agent if it has changed since the last report, or else None."""
