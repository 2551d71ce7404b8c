"""Starts the workers as Ray actors, gathers their heartbeats, and replaces those that fail."""

import logging
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any, Self

import ray
from ray.actor import ActorHandle
from ray.exceptions import RayError, RayTaskError

from common.config import Config
from common.errors import FlapxError
from common.spec import Spec
from deploy.clock import AwakeClock
from deploy.on_ray.allowance import RestartAllowance
from deploy.on_ray.host import Host
from deploy.on_ray.hub import Hub
from deploy.on_ray.member import Failure, Member
from deploy.on_ray.placement import Placement
from deploy.runtime import Heartbeat, Origins, Role, Unavailable, WorkerId, WorkerInfo
from deploy.workers import Blueprint, worker_ids
from replay.snapshots import Page

TICK_SECONDS = 0.1
POLL_SECONDS = 0.5
HALT_SECONDS = 5.0
ANSWER_SECONDS = 60.0
REPLAY, LEARNER, EVALUATOR = WorkerId("replay"), WorkerId("learner"), WorkerId("evaluator")

RemoteHub = ray.remote(max_concurrency=100_000)(Hub)  # room to park every caller
RemoteHost = ray.remote(max_concurrency=4)(Host)

log = logging.getLogger("flapx")


class RayRuntime:
    def __init__(self, config: Config, spec: Spec, placement: Placement) -> None:
        self._config = config
        self._spec = spec
        self._placement = placement
        self._clock = AwakeClock()
        self._allowance = RestartAllowance()
        self._members: dict[WorkerId, Member] = {}
        self._hub: ActorHandle | None = None
        """Set once the replay server has reloaded what was saved."""
        self._restoring: Future[None] | None = None
        self._halted = False
        self.restarts: Counter[Role] = Counter()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for member in self._members.values():
            ray.kill(member.handle)

    def start(self, origins: Origins) -> None:
        self._origins = origins
        for worker in (REPLAY, *worker_ids(self._config)):
            self._launch(worker)

    def advance(self) -> list[Heartbeat]:
        time.sleep(TICK_SECONDS)
        self._connect_once_restored()
        now = self._clock.now()
        for member in self._members.values():
            if member.poll is None and now - member.polled_at >= POLL_SECONDS:
                member.send_poll(now)
        return self._gather(list(self._members.values()), timeout=0.02)

    def halt(self) -> list[Heartbeat]:
        self._halted = True
        hosts = [m for m in self._members.values() if m.running and m.id != REPLAY]
        halts = [member.handle.halt.remote() for member in hosts]
        ray.wait(halts, num_returns=len(halts), timeout=HALT_SECONDS)
        return self._last_words(hosts) + self._last_words(self._running(REPLAY))

    def judge_last(self, should_stop: Callable[[], bool]) -> list[Heartbeat]:
        if not (self._running(EVALUATOR) and self._running(LEARNER)):
            return []
        weights = self._members[LEARNER].handle.ask.remote("weights")
        judged = self._members[EVALUATOR].handle.ask.remote("judge_last", weights)
        heartbeats = []
        while not ray.wait([judged], timeout=TICK_SECONDS)[0]:
            heartbeats += self.advance()
            if should_stop() or not (self._running(EVALUATOR) and self._running(LEARNER)):
                return heartbeats
        return heartbeats + self._last_words(self._running(EVALUATOR))

    def workers(self) -> list[WorkerInfo]:
        return [member.info for member in self._members.values()]

    def make_executor(self) -> Executor:
        return ThreadPoolExecutor(max_workers=1)

    def learner_state(self) -> dict[str, Any]:
        if not (learners := self._running(LEARNER)):
            raise Unavailable("the learner is not running")
        return _answer(learners[0].handle.ask.remote("state"))

    def export_replay(self, first_frame: int) -> Page | None:
        if (hub := self._hub) is None:
            raise Unavailable("the replay server is not running")
        return _answer(hub.export.remote(first_frame))

    def _running(self, worker: WorkerId) -> list[Member]:
        member = self._members.get(worker)
        return [member] if member is not None and member.running else []

    def _launch(self, worker: WorkerId) -> None:
        config, spec, origins = self._config, self._spec, self._origins
        options = self._placement.options(worker.role)
        if worker == REPLAY:
            handle = RemoteHub.options(**options).remote(
                config, spec, origins.next_incarnation(), origins.counts
            )
        else:
            blueprint = Blueprint.draw(worker, config, spec, origins)
            handle = RemoteHost.options(**options).remote(blueprint, self._hub)
        self._members[worker] = Member(worker, handle, self._clock.now())

    def _connect_once_restored(self) -> None:
        if self._hub is not None or not self._running(REPLAY):
            return
        hub = self._members[REPLAY].handle
        if self._restoring is None:
            self._restoring = self._origins.restore_replay(
                lambda page: _answer(hub.restore.remote(page))
            )
        if self._restoring.done():
            self._restoring.result()
            self._hub = hub
            for member in self._members.values():
                if member.id != REPLAY:
                    member.handle.connect.remote(hub)

    def _gather(self, members: list[Member], timeout: float) -> list[Heartbeat]:
        polls = [member.poll for member in members if member.poll is not None]
        answered = set(ray.wait(polls, num_returns=len(polls), timeout=timeout)[0])
        now, heartbeats = self._clock.now(), []
        for member in members:
            news = member.read_poll(now) if member.poll in answered else member.check_for_hang(now)
            if isinstance(news, Failure):
                self._replace(member, news, now)
            elif news is not None:
                heartbeats.append(news)
        return heartbeats

    def _last_words(self, members: list[Member]) -> list[Heartbeat]:
        """Polls afresh, after taking in any poll that was already on its way."""
        heartbeats = self._gather(members, HALT_SECONDS)
        members = [member for member in members if member.id in self._members and not member.poll]
        for member in members:
            member.send_poll(self._clock.now())
        return heartbeats + self._gather(members, HALT_SECONDS)

    def _replace(self, member: Member, failure: Failure, now: float) -> None:
        ray.kill(member.handle)
        del self._members[member.id]
        if member.id == REPLAY:
            self._hub = self._restoring = None
        if isinstance(failure.error, RayTaskError) and isinstance(failure.error.cause, FlapxError):
            raise failure.error.cause
        if failure.error is not None:
            log.debug("%s", failure.error)
        if self._halted:
            return
        worked = 0.0 if member.running_since is None else now - member.running_since
        if streak := self._allowance.spend(member.id, failure.error is not None, worked):
            raise FlapxError(f"{member.id} failed {streak} times in a row; it {failure.summary}")
        log.warning("%s %s; starting a new one", member.id, failure.summary)
        self.restarts[member.id.role] += 1
        self._launch(member.id)


def _answer(call: ray.ObjectRef) -> Any:
    try:
        return ray.get(call, timeout=ANSWER_SECONDS)
    except RayTaskError as error:
        raise error.cause from error
    except RayError as error:
        raise Unavailable(str(error)) from error
