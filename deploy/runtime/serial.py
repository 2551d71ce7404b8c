"""Steps the workers one by one in this process. Timing affects nothing, so runs repeat exactly."""

import os
import socket
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import Executor
from typing import cast

from actors.evaluator import Evaluator
from common.config import Config
from common.errors import InputError
from common.messages import InsertReply, InsertRequest, Weights, WeightsId, Worker
from common.reports import SavedLearner
from common.spec import Spec
from deploy.runtime.base import (
    EVALUATOR,
    LEARNER,
    REPLAY,
    Role,
    StartState,
    WorkerId,
    WorkerInfo,
    WorkerReport,
)
from deploy.runtime.executors import InlineExecutor
from deploy.runtime.process import use_threads
from deploy.runtime.workers import WorkerSpec, worker_ids
from learner.loop import Learner
from replay.server import ReplayServer
from replay.snapshots import Page

SLICE_SECONDS = 0.2


class SerialRuntime:
    def __init__(self, config: Config, spec: Spec) -> None:
        self._config = config
        self._spec = spec
        self.actors = config.actors or 1
        self._workers: dict[WorkerId, Worker] = {}
        self.restarts: Counter[Role] = Counter()
        self._has_unreported_work = self._evaluator_is_behind = False

    def start(self, start_state: StartState) -> None:
        config, spec = self._config, self._spec
        use_threads(config.learner.cpus)
        self._replay = ReplayServer(
            config, spec, start_state.next_incarnation(), start_state.counts
        )
        start_state.restore_replay(self._replay.restore).result()
        weight_store = LocalWeightStore()
        writer = LocalReplayWriter(self._replay, weight_store)
        self._workers = {
            worker: WorkerSpec.of(worker, config, spec, start_state).build(
                self._replay, writer, weight_store, InlineExecutor()
            )
            for worker in worker_ids(config, self.actors)
        }
        self._learner = cast(Learner, self._workers[LEARNER])

    def advance(self) -> list[WorkerReport]:
        busy: defaultdict[WorkerId, float] = defaultdict(float)
        started = now = time.perf_counter()
        self._has_unreported_work = True
        while now - started < SLICE_SECONDS and not self._replay.budget_spent:
            # The evaluator may need many steps for each of an actor's, to do its share.
            for worker_id in [EVALUATOR] if self._evaluator_is_behind else self._workers:
                worked = self._workers[worker_id].step()
                self._evaluator_is_behind = worked and worker_id == EVALUATOR
                before, now = now, time.perf_counter()
                busy[worker_id] += now - before
        self._has_unreported_work = False
        return self._reports(busy, now - started)

    def scale(self, actors: int) -> None:
        raise InputError("a --serial run cannot be scaled: its result would depend on when")

    def halt(self) -> list[WorkerReport]:
        """Returns reports only if a worker's error cut the last `advance` short."""
        return self._reports({}, 0.0) if self._has_unreported_work else []

    def evaluate_final(self, seconds: float, should_stop: Callable[[], bool]) -> bool:
        evaluator = cast(Evaluator | None, self._workers.get(EVALUATOR))
        return not evaluator or evaluator.evaluate_final(
            self._learner.weights(), seconds, should_stop
        )

    def last_evaluations(self) -> list[WorkerReport]:
        return [each for each in self._reports({}, 0.0) if each.worker == EVALUATOR]

    def workers(self) -> list[WorkerInfo]:
        everyone = [REPLAY, *self._workers]
        return [WorkerInfo(*w, "running", os.getpid(), socket.gethostname()) for w in everyone]

    def make_executor(self) -> Executor:
        return InlineExecutor()

    def learner_state(self) -> SavedLearner:
        return self._learner.save()

    def export_replay(self, first_frame: int) -> Page | None:
        return self._replay.export(first_frame)

    def _reports(self, busy: dict[WorkerId, float], elapsed: float) -> list[WorkerReport]:
        """Collects every report. Time spent in replay is counted towards its callers."""
        reports = {REPLAY: self._replay.report()}
        reports |= {worker_id: worker.report() for worker_id, worker in self._workers.items()}  # type: ignore[misc]
        return [
            WorkerReport(worker, busy.get(worker, 0.0), elapsed - busy.get(worker, 0.0), report)
            for worker, report in reports.items()
        ]


class LocalWeightStore:
    def __init__(self) -> None:
        self._latest: Weights | None = None

    def publish(self, weights: Weights) -> None:
        self._latest = weights

    def fetch(self, known: WeightsId | None, wait: bool = False) -> Weights | None:
        return None if self._latest is None or self._latest.id == known else self._latest


class LocalReplayWriter:
    """Answers at once, and refuses what a server would make its caller wait for."""

    def __init__(self, replay: ReplayServer, weight_store: LocalWeightStore) -> None:
        self._replay = replay
        self._weight_store = weight_store

    def exchange(self, request: InsertRequest) -> InsertReply:
        accepted = request.chunk is None or self._replay.insert(request.chunk).accepted
        can_play = accepted and self._weight_store.fetch(None) is not None
        # A second credit would only make the weights staler, since nothing overlaps here.
        credits = self._replay.grant_credits(request.actor, can_play and request.waits)
        weights = self._weight_store.fetch(request.known_weights) if credits else None
        return InsertReply(accepted, credits, self._replay.counts.decisions, weights)
