"""Accumulates the workers' reports into the run's totals, rates and history."""

from collections import deque
from statistics import fmean
from typing import NamedTuple

import numpy as np

from common.config import Config
from common.messages import EPISODE
from common.metrics import Metric
from common.reports import (
    ActorReport,
    EvaluatorReport,
    LearnerReport,
    ReplayReport,
)
from deploy.run.checkpoints import Resumed
from deploy.run.history import METRIC_COLUMNS
from deploy.runtime.base import ROLES, Role, WorkerId, WorkerReport

RATE_WINDOW_SECONDS = 5
RECENT_EPISODES = 100


class Progress:
    def __init__(self, resumed: Resumed) -> None:
        self.history = resumed.history
        self.seconds = resumed.seconds
        self.counts = resumed.counts
        self.learner = resumed.learner.counters if resumed.learner else LearnerReport(0, 0, 0)
        self.replay_transitions = self.replay_bytes = 0
        self.replay_is_ready = False
        self.weight_lag: int | None = None
        self.stages = dict.fromkeys(ROLES, Totals())
        self.recent_episodes = np.empty(0, EPISODE)
        self.latest_skill: Metric | None = None
        self.best = resumed.best
        self.first_step_at: float | None = None
        self.idle_seconds = 0.0
        """Time since a worker last made progress. It counts as training once one does again."""
        self._samples = 0
        self._unrecorded: list[tuple[int, float, float]] = []
        """The updates, mean loss and mean Q of each report since the history's last row."""
        self._epsilons: dict[WorkerId, float] = {}
        self._rate_samples: deque[RateSample] = deque()

    @property
    def trained(self) -> bool:
        """Whether any game has been stepped since this start, which starts the training clock."""
        return self.first_step_at is not None

    @property
    def best_skill(self) -> Metric | None:
        return self.best.skill if self.best else None

    @property
    def epsilon(self) -> float | None:
        return fmean(self._epsilons.values()) if self._epsilons else None

    def has_spent(self, budget: Config) -> bool:
        out_of_time = budget.minutes is not None and self.seconds >= 60 * budget.minutes
        return out_of_time or (budget.frames is not None and self.counts.frames >= budget.frames)

    def recent_mean(self, column: str) -> float | None:
        return float(self.recent_episodes[column].mean()) if len(self.recent_episodes) else None

    @property
    def window(self) -> tuple[RateSample, RateSample]:
        """The first and last sample of the period that rates are measured over."""
        return self._rate_samples[0], self._rate_samples[-1]

    def absorb(self, reports: list[WorkerReport], now: float, active: bool) -> None:
        """Adds the reports. Time does not count while a needed worker is missing or stuck."""
        for each in reports:
            if isinstance(each.report, ActorReport):
                self.first_step_at = self.first_step_at or each.report.first_step_at
        if self.trained and active:
            self.idle_seconds += now - self._rate_samples[-1].time
        else:
            self.idle_seconds = 0.0
        if any(map(self._shows_progress, reports)):
            self.seconds, self.idle_seconds = self.seconds + self.idle_seconds, 0.0
        for each in reports:
            done, total = self._absorb_report(each), self.stages[each.worker.role]
            self.stages[each.worker.role] = Totals(
                total.items + done, total.busy + each.busy, total.waiting + each.waiting
            )
        self._rate_samples.append(
            RateSample(now, self.counts.frames, self._samples, self.stages.copy())
        )
        while (
            len(self._rate_samples) > 2 and now - self._rate_samples[1].time >= RATE_WINDOW_SECONDS
        ):
            self._rate_samples.popleft()

    def forget_actors_but(self, present: set[WorkerId]) -> None:
        self._epsilons = {actor: mean for actor, mean in self._epsilons.items() if actor in present}

    def add_history_row(self) -> None:
        loss, q = self.learner.loss, self.learner.q
        if self._unrecorded:
            updates, *means = np.transpose(self._unrecorded)
            loss, q = np.average(means, axis=1, weights=updates)
            self._unrecorded.clear()
        self.history["progress"].extend(
            seconds=self.seconds,
            **self.counts._asdict(),
            updates=self.learner.updates,
            epsilon=self.epsilon,
            lr=self.learner.lr,
            loss=loss,
            q=q,
            score=self.recent_mean("score"),
            reward=self.recent_mean("reward"),
            weight_lag=self.weight_lag,
        )

    def _shows_progress(self, message: WorkerReport) -> bool:
        match report := message.report:
            case ActorReport():
                return report.decisions > 0
            case LearnerReport():
                return report.updates > self.learner.updates
        return False

    def _absorb_report(self, message: WorkerReport) -> int:
        """Returns how many items the report adds to its stage's count."""
        match report := message.report:
            case ActorReport():
                self._epsilons[message.worker] = report.epsilon
                if not report.decisions and len(self._epsilons) > 1:  # Idle actors are left out.
                    del self._epsilons[message.worker]
                return report.decisions
            case ReplayReport():
                return self._absorb_replay(report)
            case LearnerReport():
                return self._absorb_learner(report)
            case EvaluatorReport():
                return self._absorb_evaluator(report)
        return 0

    def _absorb_replay(self, report: ReplayReport) -> int:
        new_decisions = report.counts.decisions - self.counts.decisions
        self.counts = report.counts
        self.replay_transitions, self.replay_bytes = report.transitions, report.bytes
        self.replay_is_ready = report.ready
        if new_decisions and report.newest_version is not None:
            self.weight_lag = max(0, self.learner.updates - report.newest_version)
        episodes = report.episodes
        self.recent_episodes = np.concatenate([self.recent_episodes, episodes])[-RECENT_EPISODES:]
        self.history["episodes"].extend(
            episode=np.arange(self.counts.episodes - len(episodes), self.counts.episodes),
            seconds=self.seconds,
            frames=self.counts.frames,
            score=episodes["score"],
            reward=episodes["reward"],
            length=episodes["frames"],
        )
        return new_decisions

    def _absorb_learner(self, report: LearnerReport) -> int:
        before = self.learner  # A new learner starts from a checkpoint, so its counts can fall.
        self._samples += max(0, report.samples - before.samples)
        self.learner = (
            report if report.loss is not None else report._replace(loss=before.loss, q=before.q)
        )
        updates = max(0, report.updates - before.updates)
        if updates and report.loss is not None and report.q is not None:
            self._unrecorded.append((updates, report.loss, report.q))
        return updates

    def _absorb_evaluator(self, report: EvaluatorReport) -> int:
        for evaluation in report.evaluations:
            self.latest_skill = evaluation.skill
            self.history["evaluations"].extend(
                seconds=self.seconds,
                decisions=evaluation.decisions,
                updates=evaluation.updates,
                **dict.fromkeys(METRIC_COLUMNS) | evaluation.skill.history_row(),
            )
        self.best = report.best or self.best
        return report.decisions


class Totals(NamedTuple):
    """What one stage has done since this start of the run."""

    items: int = 0
    busy: float = 0.0
    waiting: float = 0.0


class RateSample(NamedTuple):
    time: float
    frames: int
    samples: int
    stages: dict[Role, Totals]
