"""The Ray actor around an actor, the learner or the evaluator.

The worker has a thread to itself, on which slices of work take turns with the driver's questions.
Polls are answered from another, so a long step is never taken for a hang.
"""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, cast

from ray.actor import ActorHandle

from deploy.hosting.background import Calls
from deploy.hosting.heap import HeapTrimmer
from deploy.hosting.workers import Blueprint, flush_denormals, use_threads
from deploy.on_ray.priority import give_way
from deploy.on_ray.proxy import HubProxy
from deploy.on_ray.pulse import Pulse
from deploy.runtime import Heartbeat

SLICE_SECONDS = 0.05
LEASE_SECONDS = 5.0  # work pauses this long after the last poll, as when the driver is frozen
REPORT_WAIT_SECONDS = 0.5


class Host:
    def __init__(self, blueprint: Blueprint) -> None:
        self._id = blueprint.id
        self._proxy = HubProxy()
        self._calls = Calls()
        self._heap = HeapTrimmer()
        self._thread = ThreadPoolExecutor(max_workers=1)
        self._error: Exception | None = None
        self._halted = False
        self._lease_ends = self._busy = self._waiting = 0.0
        self._report: Future[Heartbeat] | None = None
        self._submit(self._build, blueprint)

    def halt(self) -> None:
        """Returns once the step under way has ended."""
        self._halted = True
        self._thread.submit(lambda: None).result()

    def ask(self, method: str, *arguments: Any) -> Any:
        """Calls one of the worker's methods, between two steps."""
        return self._thread.submit(lambda: getattr(self._worker, method)(*arguments)).result()

    def poll(self, hub: ActorHandle | None, leave: bool) -> Pulse:
        """Each poll repeats the driver's orders, so none can be lost or come out of turn."""
        self._proxy.hub = hub
        self._heap.trim_if_due()
        if leave:
            self._thread.submit(lambda: cast(Any, self._worker).leave())
        self._lease_ends = time.monotonic() + LEASE_SECONDS
        report = self._report = self._report or self._thread.submit(self._heartbeat)
        wait([report], REPORT_WAIT_SECONDS)
        if self._error is not None:
            raise self._error
        if not report.done():
            return Pulse.here(None)
        self._report = None
        return Pulse.here(report.result())

    def _submit(self, task: Callable[..., None], *arguments: Any) -> None:
        """Runs the task on the worker's thread, and then the next slice of work."""

        def guarded() -> None:
            try:
                task(*arguments)
            except Exception as error:
                self._error = error
            except BaseException as error:  # such as sys.exit() in a user's own function
                self._error = RuntimeError(f"the worker was ended by {error!r}")
            else:
                self._submit(self._work)

        self._thread.submit(guarded)

    def _build(self, blueprint: Blueprint) -> None:
        use_threads(blueprint.config.learner.cpus if self._id.role == "learner" else 1)
        flush_denormals(True)
        self._worker = blueprint.build(self._proxy, self._proxy, self._calls)
        if self._id.role != "learner":  # only now, or a busy machine would take long to start it
            give_way()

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

    def _heartbeat(self) -> Heartbeat:
        heartbeat = Heartbeat(self._id, self._busy, self._waiting, self._worker.report())
        self._busy = self._waiting = 0.0
        return heartbeat
