"""The runtime on Ray: which workers there should be, and how they are joined up."""

import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import replace
from functools import partial
from typing import Any, Self

import ray
from ray.actor import ActorHandle, ActorMethod
from ray.exceptions import RayError, RayTaskError

from common.config import Config
from common.errors import FlapxError
from common.spec import Spec
from deploy.driving.clock import awake_time
from deploy.hosting.background import Background
from deploy.hosting.workers import Blueprint, worker_ids
from deploy.on_ray.connection import LivenessProbe
from deploy.on_ray.crew import Crew
from deploy.on_ray.host import Host
from deploy.on_ray.hub import Hub
from deploy.on_ray.placement import Placement
from deploy.runtime import (
    EVALUATOR,
    LEARNER,
    REPLAY,
    ROLES,
    Heartbeat,
    Origins,
    Unavailable,
    WorkerId,
    WorkerInfo,
)
from replay.snapshots import Page

TICK_SECONDS = 0.1
HALT_SECONDS = 5.0
ANSWER_SECONDS = 120.0

# Task events would cost each call a little, and fill the head's memory with millions of records.
RemoteHub = ray.remote(max_concurrency=100_000, enable_task_events=False)(Hub)
RemoteHost = ray.remote(max_concurrency=4, enable_task_events=False)(Host)


class RayRuntime:
    def __init__(self, config: Config, spec: Spec, placement: Placement) -> None:
        self._config = config
        self._spec = spec
        self._placement = placement
        self._crew = Crew(self._launch, config.actor.hang_seconds)
        self._liveness = LivenessProbe()
        self._restoring: Future[None] | None = None
        self.actors = config.actors or 1
        self.restarts = self._crew.restarts

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._crew.dismiss_all(*ROLES)

    def start(self, origins: Origins) -> None:
        self._origins = origins

    def advance(self) -> list[Heartbeat]:
        self._liveness.check()
        if self._placement.has_room_for_learner():
            self._crew.reconcile(self._wanted())
        else:  # actors are of no use without it, and may be in its way
            self._crew.dismiss_all("actor")
        lacks_room = self._placement.review(self.actors, self._crew.pending())
        self._crew.check_starts(self._placement.start_seconds, lacks_room)
        self._connect_once_restored()
        time.sleep(TICK_SECONDS)
        return self._crew.listen(timeout=0.02)

    def scale(self, actors: int) -> None:
        self.actors = actors

    def halt(self) -> list[Heartbeat]:
        self._crew.stop_replacing()
        placed = self._crew.members.keys() - self._crew.pending()
        hosts = [self._crew.members[worker] for worker in placed - {REPLAY}]
        halts = [member.handle.halt.remote() for member in hosts]
        ray.wait(halts, num_returns=len(halts), timeout=HALT_SECONDS)
        heartbeats = self._crew.last_words([member.id for member in hosts], HALT_SECONDS)
        return heartbeats + self._crew.last_words(list(placed & {REPLAY}), HALT_SECONDS)

    def judge_last(self, seconds: float, should_stop: Callable[[], bool]) -> bool:
        if EVALUATOR not in self._wanted():
            return True
        learner, evaluator = self._crew.running(LEARNER), self._crew.running(EVALUATOR)
        if learner is None or evaluator is None:
            raise Unavailable(f"the {'evaluator' if learner else 'learner'} was not running")
        weights = learner.handle.ask.remote("weights")
        judged = evaluator.handle.ask.remote("judge_last", weights, seconds)
        deadline = awake_time() + seconds + HALT_SECONDS
        while not ray.wait([judged], timeout=TICK_SECONDS)[0]:
            self._liveness.check()
            if should_stop() or awake_time() > deadline:
                self._crew.dismiss(evaluator)
                return False
        try:
            return ray.get(judged)
        except RayError as error:
            cause = error.cause if isinstance(error, RayTaskError) else error
            if isinstance(cause, RayError):
                raise Unavailable("a worker was lost") from error
            if isinstance(cause, FlapxError):
                raise cause from error
            raise FlapxError(f"the evaluator raised {type(cause).__name__}: {cause}") from error

    def last_evaluations(self) -> list[Heartbeat]:
        return self._crew.last_words([EVALUATOR], HALT_SECONDS)

    def workers(self) -> list[WorkerInfo]:
        infos = {worker: WorkerInfo(*worker, "pending", None, None) for worker in self._wanted()}
        infos |= {worker: member.info for worker, member in self._crew.members.items()}
        if self._crew.running(REPLAY) and self._crew.hub is None:  # still reloading
            infos[REPLAY] = replace(infos[REPLAY], state="starting")
        return list(infos.values())

    def make_executor(self) -> Executor:
        return Background()

    def learner_state(self) -> dict[str, Any]:
        if (learner := self._crew.running(LEARNER)) is None:
            raise Unavailable("the learner is not running")
        state = _answer(learner.handle.ask, "state")
        self._crew.allowance.note_checkpoint()
        return state

    def export_replay(self, first_frame: int) -> Page | None:
        if (hub := self._crew.hub) is None:
            raise Unavailable("the replay server is not running")
        return _answer(hub.export, first_frame)

    def _wanted(self) -> list[WorkerId]:
        return [REPLAY, *worker_ids(self._config, self.actors)]

    def _launch(self, worker: WorkerId) -> ActorHandle:
        config, spec, origins = self._config, self._spec, self._origins
        options = self._placement.options(worker, self._crew.pending())
        if worker != REPLAY:
            blueprint = Blueprint.draw(worker, config, spec, origins)
            return RemoteHost.options(**options).remote(blueprint)
        self._restoring = None
        incarnation = origins.next_incarnation()
        return RemoteHub.options(**options).remote(
            config, spec, incarnation, origins.counts, self._placement.cores
        )

    def _connect_once_restored(self) -> None:
        if self._crew.hub is not None or (replay := self._crew.running(REPLAY)) is None:
            return
        hub = replay.handle
        if self._restoring is None:
            self._restoring = self._origins.restore_replay(partial(_answer, hub.restore))
        if self._restoring.done():
            self._restoring.result()
            self._crew.hub = hub


def _answer(method: ActorMethod, argument: object) -> Any:
    """For the driver's background threads, which may outlive the run."""
    if not ray.is_initialized():
        raise Unavailable("the run is over")
    try:
        return ray.get(method.remote(argument), timeout=ANSWER_SECONDS)
    except RayTaskError as error:
        raise error.cause from error
    except RayError as error:
        raise Unavailable(str(error)) from error
