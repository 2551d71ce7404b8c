"""The interface between the driver and a runtime, and a clock that skips suspended time."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol, Self, get_args

from common.errors import FlapxError
from common.messages import Counts
from common.reports import Best, SavedLearner

if TYPE_CHECKING:  # This keeps `flapx status` from waiting for numba to import.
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
    """A worker's own report, and its busy and waiting seconds, since its previous report."""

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


class Runtime(Protocol):
    actors: int
    """The number of actors that the run should have."""
    restarts: Counter[Role]

    def start(self, start_state: StartState) -> None: ...

    def advance(self) -> list[WorkerReport]:
        """Lets the workers work for a fraction of a second."""

    def scale(self, actors: int) -> None: ...

    def halt(self) -> list[WorkerReport]:
        """Stops play and learning. The workers' state can still be read afterwards."""

    def evaluate_final(self, seconds: float, should_stop: Callable[[], bool]) -> bool:
        """Evaluates the final weights, and returns whether that finished in time."""

    def last_evaluations(self) -> list[WorkerReport]:
        """Returns the evaluator's reports since the halt."""

    def workers(self) -> list[WorkerInfo]: ...

    def make_executor(self) -> Executor:
        """Returns an executor whose tasks may call `learner_state` and `export_replay`."""

    def learner_state(self) -> SavedLearner: ...

    def export_replay(self, first_frame: int) -> Page | None: ...


class KeyValueStore(Protocol):
    """The storage behind a control channel. A `Folder` is one implementation."""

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
    def learner_state(self) -> SavedLearner | None: ...

    def next_incarnation(self) -> int:
        """Returns a number larger than any incarnation that the run has used."""

    def restore_replay(self, take_page: Callable[[bytes], object]) -> Future[None]: ...


class _AwakeClock:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._wall, self._cpu = time.monotonic(), time.process_time()
        self._seconds = 0.0

    def now(self) -> float:
        """Returns seconds awake. Call it often: a long gap counts only if the CPU was busy."""
        with self._lock:
            wall, cpu = time.monotonic(), time.process_time()
            self._seconds += min(wall - self._wall, cpu - self._cpu + LONGEST_IDLE_GAP)
            self._wall, self._cpu = wall, cpu
            return self._seconds


awake_time = _AwakeClock().now
