"""Keeps the workers running as Ray actors: launches, polls, retires and replaces them."""

import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import ray
from ray.actor import ActorHandle
from ray.exceptions import (
    ActorDiedError,
    ActorUnavailableError,
    OutOfMemoryError,
    RayError,
    RayTaskError,
)

from actors.envs.calls import describe_hang
from common.errors import EnvFailure, FlapxError, last_line
from common.reports import ActorReport
from deploy.runtime.base import (
    LEARNER,
    REPLAY,
    Role,
    WorkerId,
    WorkerInfo,
    WorkerReport,
    awake_time,
)
from deploy.runtime.ray.actors import Heartbeat

POLL_SECONDS = 0.5
# Hundreds of actors are polled less often, but well within UNPOLLED_SECONDS in actors.py.
ACTOR_POLLS_PER_SECOND, LONGEST_POLL_SECONDS = 100, 2.5

FailureKind = Literal["error", "hang", "death"]
"""The worker raised an exception, its environment hung, or it was killed, frozen or cut off."""
MOST_IN_A_ROW: dict[FailureKind, int] = {"error": 3, "hang": 2, "death": 10}
HEALTHY_SECONDS = 600.0
USEFUL_SECONDS = 3.0

HANG_SECONDS = 10.0
START_HANG_SECONDS = 60.0  # Imports hold the GIL, and many workers start at once.
STUCK_SECONDS = 600.0

log = logging.getLogger("flapx")


class Supervisor:
    def __init__(self, launch: Callable[[WorkerId], ActorHandle], hang_seconds: float) -> None:
        self._launch = launch
        self._hang_seconds = hang_seconds
        self._pending: set[WorkerId] = set()
        self._pending_since = awake_time()
        self.restart_policy = RestartPolicy()
        self._wanted: set[WorkerId] = set()
        self.handles: dict[WorkerId, WorkerHandle] = {}
        self.replay_actor: ActorHandle | None = None
        """The replay actor that workers should use, or None until it has restored its pages."""
        self.restarts: Counter[Role] = Counter()
        self.silent_nodes: set[str] = set()
        """Nodes on which every worker stopped answering. The runtime takes them out."""

    def running(self, worker: WorkerId) -> WorkerHandle | None:
        handle = self.handles.get(worker)
        return handle if handle is not None and handle.running else None

    def pending(self) -> set[WorkerId]:
        return {worker for worker, handle in self.handles.items() if handle.info.state == "pending"}

    def reconcile(self, wanted: list[WorkerId]) -> None:
        self._wanted = set(wanted)
        for handle in list(self.handles.values()):
            if handle.id not in self._wanted and not handle.running:
                self.kill(handle)
            elif handle.id not in self._wanted:
                handle.leaving = True  # The actor first sends what it has played.
        for worker in wanted:
            if worker not in self.handles:
                actor = self._launch(worker)
                self.handles[worker] = WorkerHandle(worker, actor, awake_time(), self._hang_seconds)

    def check_starts(self, patience: float, lacks_room: bool) -> None:
        """Detects stuck starts, since Ray retries for ever a process that fails to register."""
        pending, now = self.pending(), awake_time()
        if lacks_room or not pending or not self._pending or self._pending - pending:
            self._pending_since = now
        self._pending = pending
        if now - self._pending_since <= patience:
            return
        names = ", ".join(map(str, sorted(pending, reverse=True)[:4]))
        problem = f"Ray did not start {names} within {patience:g} s; its raylet.err log may say why"
        if not {"actor", "replay", "learner"} <= {w.role for w in self.handles.keys() - pending}:
            raise FlapxError(problem)
        log.warning("%s", problem)
        self._pending_since = float("inf")  # Do not warn again until the pending set changes.

    def stop_replacing(self) -> None:
        self._wanted = set()

    def kill(self, handle: WorkerHandle) -> None:
        ray.kill(handle.actor)
        del self.handles[handle.id]
        if handle.id == REPLAY:
            self.replay_actor = None

    def kill_all(self, *roles: Role) -> None:
        for handle in [each for each in self.handles.values() if each.id.role in roles]:
            self.kill(handle)

    def listen(self, timeout: float) -> list[WorkerReport]:
        now = awake_time()
        actor_interval = min(len(self.handles) / ACTOR_POLLS_PER_SECOND, LONGEST_POLL_SECONDS)
        for handle in self.handles.values():
            seconds = max(POLL_SECONDS, actor_interval if handle.id.role == "actor" else 0)
            # Workers learn of a new replay actor from a poll, so that poll is sent at once.
            due = now - handle.polled_at >= seconds or handle.replay_actor is not self.replay_actor
            if handle.poll is None and due:
                handle.send_poll(now, self.replay_actor)
        return self._gather(list(self.handles.values()), timeout)

    def final_reports(self, workers: list[WorkerId], timeout: float) -> list[WorkerReport]:
        """Polls three times, since a poll in flight and the next can both bring old reports."""
        reports = []
        for _ in range(3):
            handles = [self.handles[worker] for worker in workers if worker in self.handles]
            for handle in handles:
                if handle.poll is None:
                    handle.send_poll(awake_time(), self.replay_actor)
            reports += self._gather(handles, timeout)
            workers = [handle.id for handle in handles if handle.poll is None]  # These answered.
        return reports

    def _gather(self, handles: list[WorkerHandle], timeout: float) -> list[WorkerReport]:
        polls = [handle.poll for handle in handles if handle.poll is not None]
        answered = set(ray.wait(polls, num_returns=len(polls), timeout=timeout)[0])
        now, reports = awake_time(), []
        for handle in handles:
            result = (
                handle.read_poll(now) if handle.poll in answered else handle.check_for_hang(now)
            )
            if isinstance(result, Failure):
                self._check_node(handle.info.node, now)
                self._handle_failure(handle, result)
            elif result is not None:
                reports.append(result)
                if isinstance(result.report, ActorReport) and result.report.gone:
                    self.kill(handle)
        return reports

    def _check_node(self, node: str | None, now: float) -> None:
        there = [handle for handle in self.handles.values() if handle.info.node == node]
        if node and all(now - handle.answered_at > HANG_SECONDS / 2 for handle in there):
            self.silent_nodes.add(node)

    def _handle_failure(self, handle: WorkerHandle, failure: Failure) -> None:
        """Kills the worker, so that the next `reconcile` replaces it, or ends the run."""
        self.kill(handle)
        cause = failure.error.cause if isinstance(failure.error, RayTaskError) else None
        if isinstance(cause, FlapxError) and not isinstance(cause, EnvFailure):
            raise cause
        if failure.error is not None:
            log.debug("%s", failure.error)
        if handle.id not in self._wanted:
            return
        if streak := self.restart_policy.record_failure(
            handle.id, failure.kind, handle.worked_seconds
        ):
            raise FlapxError(f"{handle.id} failed {streak} times in a row; it {failure.summary}")
        log.warning("%s %s; starting a new one", handle.id, failure.summary)
        self.restarts[handle.id.role] += 1


class RestartPolicy:
    """Limits a worker's consecutive failures. Useful work (for the learner, a checkpoint) resets
    its count of deaths, but only a long healthy period resets its errors and hangs."""

    def __init__(self) -> None:
        self._streaks: Counter[tuple[WorkerId, FailureKind]] = Counter()

    def note_checkpoint(self) -> None:
        self._streaks[LEARNER, "death"] = 0

    def record_failure(
        self, worker: WorkerId, kind: FailureKind, worked_seconds: float
    ) -> int | None:
        """Records a failure, and returns the streak's length if it has reached the limit."""
        if worked_seconds >= HEALTHY_SECONDS:
            for each in MOST_IN_A_ROW:
                self._streaks[worker, each] = 0
        elif worked_seconds >= USEFUL_SECONDS and worker != LEARNER:
            self._streaks[worker, "death"] = 0
        self._streaks[worker, kind] += 1
        streak = self._streaks[worker, kind]
        return streak if streak >= MOST_IN_A_ROW[kind] else None


@dataclass(frozen=True)
class Failure:
    summary: str
    kind: FailureKind = "death"
    error: Exception | None = None


class WorkerHandle:
    """The supervisor's record of one worker: its Ray actor, its polls and its signs of life."""

    def __init__(
        self, worker: WorkerId, actor: ActorHandle, now: float, hang_seconds: float
    ) -> None:
        self.id = worker
        self.actor = actor
        self.poll: ray.ObjectRef | None = None
        self.polled_at = -float("inf")
        self.running_since: float | None = None
        self.leaving = False
        self.replay_actor: ActorHandle | None = None
        """The replay actor that this worker was last told to use."""
        self._heartbeat: Heartbeat | None = None
        self._hang_seconds = hang_seconds
        self.answered_at = self._reported_at = self._stepped_at = self._env_call_began = now

    @property
    def running(self) -> bool:
        return self.running_since is not None

    @property
    def worked_seconds(self) -> float:
        """The running time up to the last report, so that time in a hang does not count."""
        return 0.0 if self.running_since is None else self._reported_at - self.running_since

    @property
    def info(self) -> WorkerInfo:
        if self._heartbeat is None:
            return WorkerInfo(*self.id, "pending", None, None)
        state = "leaving" if self.leaving else "running" if self.running else "starting"
        return WorkerInfo(*self.id, state, self._heartbeat.pid, self._heartbeat.node)  # type: ignore[arg-type]

    def send_poll(self, now: float, replay_actor: ActorHandle | None) -> None:
        arguments = () if self.id == REPLAY else (replay_actor, self.leaving)
        self.poll = self.actor.poll.remote(*arguments)
        self.polled_at, self.replay_actor = now, replay_actor

    def read_poll(self, now: float) -> WorkerReport | Failure | None:
        assert self.poll is not None
        poll, self.poll = self.poll, None
        try:
            heartbeat: Heartbeat = ray.get(poll)
        except ActorUnavailableError:  # This may be temporary, and Ray will report a real death.
            return self.check_for_hang(now)
        except RayError as error:
            return _as_failure(error)
        if heartbeat.worker_report is not None or self._heartbeat is None:
            self._reported_at = now
        if heartbeat.worker_report is not None and not self.running:
            self.running_since = now
        earlier_call = self._heartbeat.env_call if self._heartbeat else None
        if heartbeat.env_call is None or heartbeat.env_call != earlier_call:
            self._env_call_began = now
        if heartbeat.env_call is not None:  # One long step may be many slow environment calls.
            self._stepped_at = now
        self._heartbeat, self.answered_at = heartbeat, now
        if now - self._env_call_began > self._hang_seconds:
            return Failure(f"has an environment that {describe_hang(self._hang_seconds)}", "hang")
        return heartbeat.worker_report

    def check_for_hang(self, now: float) -> Failure | None:
        if self._heartbeat is None:  # Ray has not placed the worker yet.
            return None
        patience = HANG_SECONDS if self.running else START_HANG_SECONDS
        if now - self.answered_at > patience:
            return Failure(f"did not answer for {patience:.0f} s")
        if now - max(self._reported_at, self._stepped_at) > STUCK_SECONDS:
            return Failure(f"has not finished a step for {STUCK_SECONDS:.0f} s")
        return None


def _as_failure(error: RayError) -> Failure:
    if isinstance(error, RayTaskError) and isinstance(error.cause, EnvFailure):
        return Failure(f"failed: {error.cause}", "error", error)
    if isinstance(error, RayTaskError):
        return Failure(f"raised {type(error.cause).__name__}: {error.cause}", "error", error)
    if isinstance(error, ActorDiedError) and error.actor_init_failed:
        return Failure(f"could not start: {last_line(error)}", "error", error)
    if isinstance(error, OutOfMemoryError):
        return Failure("was killed by Ray because its machine ran out of memory", "error", error)
    if isinstance(error, ActorDiedError):
        log.debug("%s", error)
        return Failure("died")
    return Failure(f"failed: {last_line(error)}", "error", error)
