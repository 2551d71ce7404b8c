"""What actors, replay and the learner send each other, and the interfaces that they call.

In one process the interfaces are plain objects, and on Ray they are proxies. A call may block, so
workers make it through an `Executor` and carry on.
"""

from compression import zstd
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np

from common.spec import Spec

EPISODE = np.dtype([("score", "i8"), ("reward", "f8"), ("frames", "i8")])


def transition_dtype(stack: int) -> np.dtype:
    """A transition names its frames by number, so that each is sent and stored only once."""
    return np.dtype(
        [
            ("observation", "<i8", (stack,)),
            ("next_observation", "<i8", (stack,)),
            ("version", "<i8"),  # the version of the weights that chose the action
            ("reward", "<f4"),  # the discounted sum over up to n decisions
            ("discount", "<f4"),  # scales the next observation's value; 0 after termination
            ("action", "<i4"),
            ("next_action", "<i4"),
        ]
    )


class Counts(NamedTuple):
    """Totals of the experience collected."""

    frames: int = 0
    decisions: int = 0
    episodes: int = 0

    def plus(self, other: Counts) -> Counts:
        return Counts(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))


@dataclass(frozen=True)
class FrameBlock:
    """Consecutively numbered frames, compressed. Only the learner ever unpacks them."""

    first: int
    count: int
    data: bytes

    @classmethod
    def pack(cls, first: int, frames: np.ndarray) -> Self:
        return cls(first, len(frames), zstd.compress(np.ascontiguousarray(frames).data, level=1))

    @property
    def end(self) -> int:
        return self.first + self.count

    def unpack(self, spec: Spec) -> np.ndarray:
        frames = np.frombuffer(zstd.decompress(self.data), spec.dtype)
        return frames.reshape(self.count, *spec.shape)


@dataclass(frozen=True)
class Chunk:
    """An actor's latest experience. Each actor numbers its own frames from 0."""

    actor: int
    incarnation: int
    sequence: int
    frames: FrameBlock
    transitions: np.ndarray
    errors: np.ndarray
    """The actor's estimate of each transition's TD error, which sets its first priority."""
    counts: Counts
    episodes: np.ndarray


class Ack(NamedTuple):
    accepted: bool
    """False if the rate limiter refused the insert credit or chunk; the actor then retries."""
    decisions: int
    """The run's total number of decisions, which drives the epsilon schedule."""


class PriorityUpdate(NamedTuple):
    """New TD errors for transitions that were sampled."""

    keys: np.ndarray
    errors: np.ndarray


@dataclass(frozen=True)
class SampleRequest:
    """The learner's call to replay. Frame numbers and keys hold for one replay incarnation."""

    incarnation: int | None
    frames_seen: int
    priority_update: PriorityUpdate | None = None


class Samples(NamedTuple):
    """Sampled transitions, as arrays of shape (batches, batch size)."""

    transitions: np.ndarray
    keys: np.ndarray
    importance: np.ndarray


@dataclass(frozen=True)
class SampleReply:
    """Replay's answer: frames that the learner lacks, then samples that may refer to them."""

    incarnation: int
    blocks: list[FrameBlock]
    samples: Samples | None
    decisions: int


class WeightsId(NamedTuple):
    incarnation: int
    """The learner's incarnation, since a restarted learner repeats version numbers."""
    version: int
    """The number of updates that the learner had made."""


@dataclass(frozen=True)
class Weights:
    id: WeightsId
    decisions: int
    arrays: dict[str, np.ndarray]


@dataclass(frozen=True)
class InsertRequest:
    """An actor's only call to replay. It hands in a chunk, and asks for credits and weights.

    An insert credit allows it to collect one chunk, so that none goes stale while it waits.
    """

    actor: int
    chunk: Chunk | None
    credits_wanted: int
    waits: bool
    """Whether the actor has no credit left, so that the reply may wait until there is one."""
    known_weights: WeightsId | None


class InsertReply(NamedTuple):
    accepted: bool
    """False if the rate limiter refused the chunk; the actor then sends it again."""
    credits: int
    decisions: int
    weights: Weights | None
    """The latest weights, if the actor lacks them."""


class ReplayWriter(Protocol):
    def exchange(self, request: InsertRequest) -> InsertReply: ...


class Replay(Protocol):
    def sample(self, request: SampleRequest) -> SampleReply: ...


class WeightStore(Protocol):
    def publish(self, weights: Weights) -> None: ...

    def fetch(self, known: WeightsId | None, wait: bool = False) -> Weights | None:
        """Returns the latest weights, or None if they are `known`; `wait` waits for newer ones."""


class Worker(Protocol):
    def step(self) -> bool:
        """Does a little work without blocking. Returns False if it must wait for a call."""

    def report(self) -> object:
        """Returns what has happened since the last report."""
