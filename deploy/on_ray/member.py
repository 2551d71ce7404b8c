"""The driver's view of one Ray actor: it polls it, and tells when and how it has failed."""

import logging
from dataclasses import dataclass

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
from common.errors import EnvFailure, last_line
from deploy.on_ray.allowance import FailureKind
from deploy.on_ray.pulse import Pulse
from deploy.runtime import REPLAY, Heartbeat, WorkerId, WorkerInfo

HANG_SECONDS = 10.0
START_HANG_SECONDS = 60.0  # imports hold the interpreter's lock, and many workers start at once
STUCK_SECONDS = 600.0

log = logging.getLogger("flapx")


@dataclass(frozen=True)
class Failure:
    summary: str
    kind: FailureKind = "death"
    error: Exception | None = None


class Member:
    def __init__(
        self, worker: WorkerId, handle: ActorHandle, now: float, hang_seconds: float
    ) -> None:
        self.id = worker
        self.handle = handle
        self.poll: ray.ObjectRef | None = None
        self.polled_at = -float("inf")
        self.running_since: float | None = None
        self.leaving = False
        self.hub: ActorHandle | None = None
        """The one that it was last told of."""
        self._pulse: Pulse | None = None
        self._hang_seconds = hang_seconds
        self._answered_at = self._reported_at = self._stepped_at = self._env_call_began = now

    @property
    def running(self) -> bool:
        return self.running_since is not None

    @property
    def worked_seconds(self) -> float:
        """Up to its last report, so that the time in a hang does not count."""
        return 0.0 if self.running_since is None else self._reported_at - self.running_since

    @property
    def info(self) -> WorkerInfo:
        if self._pulse is None:
            return WorkerInfo(*self.id, "pending", None, None)
        state = "leaving" if self.leaving else "running" if self.running else "starting"
        return WorkerInfo(*self.id, state, self._pulse.pid, self._pulse.node)  # type: ignore[arg-type]

    def send_poll(self, now: float, hub: ActorHandle | None) -> None:
        orders = () if self.id == REPLAY else (hub, self.leaving)
        self.poll, self.polled_at, self.hub = self.handle.poll.remote(*orders), now, hub

    def read_poll(self, now: float) -> Heartbeat | Failure | None:
        assert self.poll is not None
        poll, self.poll = self.poll, None
        try:
            pulse: Pulse = ray.get(poll)
        except ActorUnavailableError:  # Ray cannot reach it just now, and will tell if it is dead
            return self.check_for_hang(now)
        except RayError as error:
            return _explain(error)
        if pulse.heartbeat is not None or self._pulse is None:
            self._reported_at = now
        if pulse.heartbeat is not None and not self.running:
            self.running_since = now
        if self._pulse is None or pulse.env_call is None or pulse.env_call != self._pulse.env_call:
            self._env_call_began = now
        if pulse.env_call is not None:  # many slow calls can make one long step
            self._stepped_at = now
        self._pulse, self._answered_at = pulse, now
        if now - self._env_call_began > self._hang_seconds:
            return Failure(f"has an environment that {describe_hang(self._hang_seconds)}", "hang")
        return pulse.heartbeat

    def check_for_hang(self, now: float) -> Failure | None:
        if self._pulse is None:  # Ray has not placed it yet
            return None
        patience = HANG_SECONDS if self.running else START_HANG_SECONDS
        if now - self._answered_at > patience:
            return Failure(f"did not answer for {patience:.0f} s")
        if now - max(self._reported_at, self._stepped_at) > STUCK_SECONDS:
            return Failure(f"has not finished a step for {STUCK_SECONDS:.0f} s")
        return None


def _explain(error: RayError) -> Failure:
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
