"""The Ray actors for replay and the other workers, and the proxy through which they connect."""

import asyncio
import os
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import Any, NamedTuple, Self, cast

import ray
from ray.actor import ActorHandle
from ray.exceptions import RayError, RayTaskError

from actors.envs import task_for
from actors.envs.calls import EnvCall
from common.config import MOST_ACTORS, Config
from common.messages import (
    Counts,
    InsertReply,
    InsertRequest,
    SampleReply,
    SampleRequest,
    Weights,
    WeightsId,
)
from common.spec import Spec
from deploy.runtime.base import REPLAY, WorkerReport
from deploy.runtime.executors import CallExecutor
from deploy.runtime.process import HeapTrimmer, flush_denormals, lower_priority, use_threads
from deploy.runtime.workers import WorkerSpec
from replay.server import ReplayServer
from replay.service import ReplayService
from replay.snapshots import Page

RETRY_SECONDS = 0.05
SLICE_SECONDS = 0.05
FETCH_PAUSE_SECONDS = 0.25  # The evaluator could not score every version that is published.
UNPOLLED_SECONDS = 5.0  # Work pauses this long after the last poll, in case the driver is frozen.
REPORT_WAIT_SECONDS = 0.5


class Heartbeat(NamedTuple):
    pid: int
    node: str
    worker_report: WorkerReport | None
    """The report, or None while the worker is starting or is in a long step."""
    env_call: int | None
    """The serial number of the environment call under way, or None."""

    @classmethod
    def here(cls, report: WorkerReport | None) -> Self:
        return cls(os.getpid(), ray.get_runtime_context().get_node_id(), report, EnvCall.under_way)


class WorkerActor:
    """Steps an actor, the learner or the evaluator on a thread, and answers the driver's polls."""

    def __init__(self, worker_spec: WorkerSpec) -> None:
        self._id = worker_spec.id
        self._proxy = ReplayProxy()
        self._calls = CallExecutor()
        self._heap = HeapTrimmer()
        self._thread = ThreadPoolExecutor(max_workers=1)
        self._error: Exception | None = None
        self._halted = False
        self._lease_ends = self._busy = self._waiting = 0.0
        self._report: Future[WorkerReport] | None = None
        self._submit(self._build, worker_spec)

    def halt(self) -> None:
        """Returns once the step under way has ended."""
        self._halted = True
        self._thread.submit(lambda: None).result()

    def ask(self, method: str, *arguments: Any) -> Any:
        """Calls one of the worker's methods, between two steps."""
        return self._thread.submit(lambda: getattr(self._worker, method)(*arguments)).result()

    def poll(self, replay_actor: ActorHandle | None, leave: bool) -> Heartbeat:
        """Each poll repeats the driver's instructions, so that none is lost or reordered."""
        self._proxy.replay_actor = replay_actor
        self._heap.trim_if_due()
        if leave:
            self._thread.submit(lambda: cast(Any, self._worker).leave())
        self._lease_ends = time.monotonic() + UNPOLLED_SECONDS
        report = self._report = self._report or self._thread.submit(self._take_report)
        wait([report], REPORT_WAIT_SECONDS)
        if self._error is not None:
            raise self._error
        if not report.done():
            return Heartbeat.here(None)
        self._report = None
        return Heartbeat.here(report.result())

    def _submit(self, task: Callable[..., None], *arguments: Any) -> None:
        """Runs the task on the worker's thread, and then the next slice of work."""

        def guarded() -> None:
            try:
                task(*arguments)
            except Exception as error:
                self._error = error
            except BaseException as error:  # A user's own function may call sys.exit().
                self._error = RuntimeError(f"the worker was ended by {error!r}")
            else:
                self._submit(self._work)

        self._thread.submit(guarded)

    def _build(self, worker_spec: WorkerSpec) -> None:
        use_threads(worker_spec.config.learner.cpus if self._id.role == "learner" else 1)
        flush_denormals(True)
        self._worker = worker_spec.build(self._proxy, self._proxy, self._proxy, self._calls)
        # An actor that waits in each step must be woken at once.
        role, env = self._id.role, worker_spec.config.env
        if role == "evaluator" or (role == "actor" and not task_for(env).waits):
            lower_priority()  # Doing this earlier would slow start-up on a busy machine.

    def _work(self) -> None:
        now = time.monotonic()
        if self._halted or now > self._lease_ends:
            time.sleep(SLICE_SECONDS)
            return
        slice_ends = now + SLICE_SECONDS
        while now < slice_ends:
            self._calls.returned.clear()
            worked = self._worker.step()
            if not worked:
                self._calls.returned.wait(SLICE_SECONDS)
            before, now = now, time.monotonic()
            if worked:
                self._busy += now - before
            else:
                self._waiting += now - before

    def _take_report(self) -> WorkerReport:
        report = WorkerReport(self._id, self._busy, self._waiting, self._worker.report())
        self._busy = self._waiting = 0.0
        return report


class ReplayActor(ReplayService):
    """The replay server's Ray actor, which is also the store for the learner's weights."""

    def __init__(
        self, config: Config, spec: Spec, incarnation: int, counts: Counts, cores: int | None
    ) -> None:
        """`cores` is given if the actors compete for them, and limits the spare credits."""
        most_spare_credits = 2 * (MOST_ACTORS if cores is None else cores - 2)
        super().__init__(ReplayServer(config, spec, incarnation, counts), most_spare_credits)
        self._weights_changed = asyncio.Condition()
        self._weights_id: WeightsId | None = None
        self._weights: list[ray.ObjectRef] = []
        self._heap = HeapTrimmer()
        self._polled = time.monotonic(), time.process_time()

    async def publish(self, weights: Weights) -> None:
        async with self._weights_changed:
            # This actor owns the one stored copy, so readers cost the learner nothing.
            self._weights_id, self._weights = weights.id, [ray.put(weights)]
            self._weights_changed.notify_all()

    async def fetch(self, known: WeightsId | None, wait: bool) -> list[ray.ObjectRef]:
        def has_newer() -> bool:
            return self._weights_id not in (None, known)

        async with self._weights_changed:
            await self._weights_changed.wait_for(lambda: has_newer() or not wait)
            return self._weights if has_newer() else []

    async def exchange(self, request: InsertRequest) -> tuple[InsertReply, list[ray.ObjectRef]]:
        """Weights are chosen last, so that they are fresh after any wait."""
        if request.known_weights is None:
            await self.fetch(None, wait=True)
        return await self.exchange_chunk(request), await self.fetch(request.known_weights, False)

    async def export(self, first_frame: int) -> Page | None:
        return self._server.export(first_frame)

    async def restore(self, page: bytes) -> bool:
        return self._server.restore(page)

    async def poll(self) -> Heartbeat:
        self._heap.trim_if_due()
        self.expire_credits()
        (wall, cpu), self._polled = self._polled, (time.monotonic(), time.process_time())
        elapsed = self._polled[0] - wall
        busy = min(elapsed, self._polled[1] - cpu)  # CPU time includes Ray's own overhead.
        return Heartbeat.here(WorkerReport(REPLAY, busy, elapsed - busy, self._server.report()))


class ReplayProxy:
    """A worker's client for the replay actor. If that is lost, calls retry on its replacement."""

    def __init__(self) -> None:
        self.replay_actor: ActorHandle | None = None

    def exchange(self, request: InsertRequest) -> InsertReply:
        first_server = None

        def call(server: ActorHandle) -> InsertReply:
            nonlocal first_server
            first_server = server if first_server is None else first_server
            # A lost server may have counted the chunk, so the next one must not count it again.
            sent = request if server == first_server else replace(request, chunk=None)
            reply, weights = ray.get(server.exchange.remote(sent))
            return reply._replace(weights=ray.get(weights[0])) if weights else reply

        return self._retry(call)

    def sample(self, request: SampleRequest) -> SampleReply:
        return self._retry(lambda server: ray.get(server.sample.remote(request)))

    def publish(self, weights: Weights) -> None:
        self._retry(lambda server: ray.get(server.publish.remote(weights)))

    def fetch(self, known: WeightsId | None, wait: bool = False) -> Weights | None:
        if known is not None and wait:
            time.sleep(FETCH_PAUSE_SECONDS)
        found = self._retry(lambda server: ray.get(ray.get(server.fetch.remote(known, wait))))
        return found[0] if found else None

    def _retry[T](self, call: Callable[[ActorHandle], T]) -> T:
        while True:
            try:
                if self.replay_actor is not None:
                    return call(self.replay_actor)
            except RayError as error:
                # Our own exceptions are bugs, but Ray's only mean a lost process or object.
                if isinstance(error, RayTaskError) and not isinstance(error.cause, RayError):
                    raise
            time.sleep(RETRY_SECONDS)
