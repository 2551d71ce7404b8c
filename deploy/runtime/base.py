"""What the driver and a runtime, serial or on Ray, know of each other."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, Self, get_args

from common.errors import FlapxError
from common.messages import Counts
from common.reports import Best

if TYPE_CHECKING:  # `flapx status` should not wait for numba
    from replay.snapshots import Page

Role = Literal["actor", "replay", "learner", "evaluator"]
ROLES: tuple[Role, ...] = get_args(Role)

LONGEST_IDLE_GAP = 1.0


class Unavailable(FlapxError):
    """The worker that was asked is being replaced, or has not started yet."""


class WorkerId(NamedTuple):
    role: Role
    number: int = 0

    def __str__(self) -> str:
        return f"actor {self.number}" if self.role == "actor" else self.role


REPLAY, LEARNER, EVALUATOR = WorkerId("replay"), WorkerId("learner"), WorkerId("evaluator")


@dataclass(frozen=True)
class WorkerReport:
    """A worker's news since its last one."""

    worker: WorkerId
    busy: float
    waiting: float
    report: object


@dataclass(frozen=True)
class WorkerInfo:
    role: Role
    number: int
    state: Literal["pending", "starting", "running", "leaving"]
    pid: int | None
    node: str | None


def can_train(workers: list[WorkerInfo]) -> bool:
    return {"actor", "replay", "learner"} <= {w.role for w in workers if w.state == "running"}


class KeyValueStore(Protocol):
    """Where a driver can be reached. A `Folder` is one."""

    def __truediv__(self, name: str) -> Self: ...

    def names(self) -> list[str]: ...

    def read(self, name: str) -> bytes: ...

    def write(self, name: str, data: bytes) -> None: ...

    def remove(self, name: str) -> None: ...


class StartState(Protocol):
    """What a new worker starts from, at the start of a run or in place of a lost one."""

    @property
    def counts(self) -> Counts: ...

    @property
    def best(self) -> Best | None: ...

    @property
    def learner_state(self) -> dict[str, Any] | None: ...

    def next_incarnation(self) -> int:
        """Larger than any that the run has used."""

    def restore_replay(self, take_page: Callable[[bytes], object]) -> Future[None]: ...


class Runtime(Protocol):
    actors: int
    """How many there should be."""
    restarts: Counter[Role]

    def start(self, start_state: StartState) -> None: ...

    def advance(self) -> list[WorkerReport]:
        """Lets the workers work for a fraction of a second."""

    def scale(self, actors: int) -> None: ...

    def halt(self) -> list[WorkerReport]:
        """Stops play and learning. The workers can still be asked for what they hold."""

    def evaluate_final(self, seconds: float, should_stop: Callable[[], bool]) -> bool:
        """Has the evaluator judge the final weights. Returns whether it did so in time."""

    def last_evaluations(self) -> list[WorkerReport]:
        """The evaluator's news since the halt."""

    def workers(self) -> list[WorkerInfo]: ...

    def make_executor(self) -> Executor:
        """One from which the two methods below may be called."""

    def learner_state(self) -> dict[str, Any]: ...

    def export_replay(self, first_frame: int) -> Page | None: ...


class _AwakeClock:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._wall, self._cpu = time.monotonic(), time.process_time()
        self._seconds = 0.0

    def now(self) -> float:
        """Read it often: a long gap between readings counts only if the process was computing."""
        with self._lock:
            wall, cpu = time.monotonic(), time.process_time()
            self._seconds += min(wall - self._wall, cpu - self._cpu + LONGEST_IDLE_GAP)
            self._wall, self._cpu = wall, cpu
            return self._seconds


awake_time = _AwakeClock().now
