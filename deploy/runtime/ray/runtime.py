"""The runtime on Ray, which decides which workers should exist and connects them to replay."""

import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import replace
from functools import partial
from typing import Any, Self

import ray
from ray.actor import ActorHandle, ActorMethod
from ray.exceptions import RayError, RayTaskError

from actors.envs import task_for
from common.config import Config
from common.errors import FlapxError
from common.reports import SavedLearner
from common.spec import Spec
from deploy.runtime.base import (
    EVALUATOR,
    LEARNER,
    REPLAY,
    ROLES,
    StartState,
    Unavailable,
    WorkerId,
    WorkerInfo,
    WorkerReport,
    awake_time,
)
from deploy.runtime.executors import DaemonExecutor
from deploy.runtime.ray.actors import ReplayActor, WorkerActor
from deploy.runtime.ray.connection import LivenessProbe
from deploy.runtime.ray.placement import Placement
from deploy.runtime.ray.supervisor import Supervisor
from deploy.runtime.workers import WorkerSpec, worker_ids
from replay.snapshots import Page

TICK_SECONDS = 0.1
HALT_SECONDS = 5.0
ANSWER_SECONDS = 120.0

# Task events would cost each call a little, and fill the head's memory with millions of records.
RemoteReplayActor = ray.remote(max_concurrency=100_000, enable_task_events=False)(ReplayActor)
RemoteWorkerActor = ray.remote(max_concurrency=4, enable_task_events=False)(WorkerActor)


class RayRuntime:
    def __init__(self, config: Config, spec: Spec, placement: Placement) -> None:
        self._config = config
        self._spec = spec
        self._placement = placement
        self._supervisor = Supervisor(self._launch, config.actor.hang_seconds)
        self._liveness = LivenessProbe()
        self._restoring: Future[None] | None = None
        self.actors = config.actors or 1
        self.restarts = self._supervisor.restarts

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._supervisor.kill_all(*ROLES)

    def start(self, start_state: StartState) -> None:
        self._start_state = start_state

    def advance(self) -> list[WorkerReport]:
        self._liveness.check()
        while self._supervisor.silent_nodes:
            self._placement.avoid(self._supervisor.silent_nodes.pop())
        if self._placement.has_room_for_learner():
            self._supervisor.reconcile(self._wanted())
        else:  # Actors are useless without a learner, and may hold the CPUs that it needs.
            self._supervisor.kill_all("actor")
        lacks_room = self._placement.review(self.actors, self._supervisor.pending())
        self._supervisor.check_starts(self._placement.start_seconds, lacks_room)
        self._connect_once_restored()
        time.sleep(TICK_SECONDS)
        return self._supervisor.listen(timeout=0.02)

    def scale(self, actors: int) -> None:
        self.actors = actors

    def halt(self) -> list[WorkerReport]:
        self._supervisor.stop_replacing()
        placed = self._supervisor.handles.keys() - self._supervisor.pending()
        workers = [self._supervisor.handles[worker] for worker in placed - {REPLAY}]
        halts = [handle.actor.halt.remote() for handle in workers]
        ray.wait(halts, num_returns=len(halts), timeout=HALT_SECONDS)
        reports = self._supervisor.final_reports([handle.id for handle in workers], HALT_SECONDS)
        return reports + self._supervisor.final_reports(list(placed & {REPLAY}), HALT_SECONDS)

    def evaluate_final(self, seconds: float, should_stop: Callable[[], bool]) -> bool:
        if EVALUATOR not in self._wanted():
            return True
        learner, evaluator = self._supervisor.running(LEARNER), self._supervisor.running(EVALUATOR)
        if learner is None or evaluator is None:
            raise Unavailable(f"the {'evaluator' if learner else 'learner'} was not running")
        weights = learner.actor.ask.remote("weights")
        evaluation = evaluator.actor.ask.remote("evaluate_final", weights, seconds)
        deadline = awake_time() + seconds + HALT_SECONDS
        while not ray.wait([evaluation], timeout=TICK_SECONDS)[0]:
            self._liveness.check()
            if should_stop() or awake_time() > deadline:
                self._supervisor.kill(evaluator)
                return False
        try:
            return ray.get(evaluation)
        except RayError as error:
            cause = error.cause if isinstance(error, RayTaskError) else error
            if isinstance(cause, RayError):
                raise Unavailable("a worker was lost") from error
            if isinstance(cause, FlapxError):
                raise cause from error
            raise FlapxError(f"the evaluator raised {type(cause).__name__}: {cause}") from error

    def last_evaluations(self) -> list[WorkerReport]:
        return self._supervisor.final_reports([EVALUATOR], HALT_SECONDS)

    def workers(self) -> list[WorkerInfo]:
        infos = {worker: WorkerInfo(*worker, "pending", None, None) for worker in self._wanted()}
        infos |= {worker: handle.info for worker, handle in self._supervisor.handles.items()}
        # The replay actor counts as starting until it has restored its saved pages.
        if self._supervisor.running(REPLAY) and self._supervisor.replay_actor is None:
            infos[REPLAY] = replace(infos[REPLAY], state="starting")
        return list(infos.values())

    def make_executor(self) -> Executor:
        return DaemonExecutor()

    def learner_state(self) -> SavedLearner:
        if (learner := self._supervisor.running(LEARNER)) is None:
            raise Unavailable("the learner is not running")
        state = _call_actor(learner.actor.ask, "save")
        self._supervisor.restart_policy.note_checkpoint()
        return state

    def export_replay(self, first_frame: int) -> Page | None:
        if (replay_actor := self._supervisor.replay_actor) is None:
            raise Unavailable("the replay server is not running")
        return _call_actor(replay_actor.export, first_frame)

    def _wanted(self) -> list[WorkerId]:
        return [REPLAY, *worker_ids(self._config, self.actors)]

    def _launch(self, worker: WorkerId) -> ActorHandle:
        config, spec, start_state = self._config, self._spec, self._start_state
        options = self._placement.options(worker, self._supervisor.pending())
        if worker != REPLAY:
            worker_spec = WorkerSpec.of(worker, config, spec, start_state)
            return RemoteWorkerActor.options(**options).remote(worker_spec)
        self._restoring = None
        incarnation = start_state.next_incarnation()
        cores = None if task_for(config.env).waits else self._placement.cores
        return RemoteReplayActor.options(**options).remote(
            config, spec, incarnation, start_state.counts, cores
        )

    def _connect_once_restored(self) -> None:
        if (
            self._supervisor.replay_actor is not None
            or (replay := self._supervisor.running(REPLAY)) is None
        ):
            return
        replay_actor = replay.actor
        if self._restoring is None:
            self._restoring = self._start_state.restore_replay(
                partial(_call_actor, replay_actor.restore)
            )
        if self._restoring.done():
            self._restoring.result()
            self._supervisor.replay_actor = replay_actor


def _call_actor(method: ActorMethod, argument: object) -> Any:
    """Calls an actor from one of the driver's background threads, which may outlive the run."""
    if not ray.is_initialized():
        raise Unavailable("the run is over")
    try:
        return ray.get(method.remote(argument), timeout=ANSWER_SECONDS)
    except RayTaskError as error:
        raise error.cause from error
    except RayError as error:
        raise Unavailable(str(error)) from error
