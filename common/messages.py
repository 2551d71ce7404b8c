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
            ("version", "<i8"),  # of the weights that chose the action
            ("reward", "<f4"),  # the discounted sum over up to n decisions
            ("discount", "<f4"),  # on the next observation's value; 0 after a death
            ("action", "<i4"),
            ("next_action", "<i4"),
        ]
    )


class Counts(NamedTuple):
    """How much has been played."""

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
        return cls(first, len(frames), zstd.compress(frames.data, level=1))

    @property
    def end(self) -> int:
        return self.first + self.count

    def unpack(self, spec: Spec) -> np.ndarray:
        frames = np.frombuffer(zstd.decompress(self.data), spec.dtype)
        return frames.reshape(self.count, *spec.shape)


@dataclass(frozen=True)
class Chunk:
    """An actor's latest play. Its frames are numbered by that actor, from 0."""

    actor: int
    incarnation: int
    sequence: int
    frames: FrameBlock
    transitions: np.ndarray
    errors: np.ndarray
    """The actor's estimate of each transition's TD error: its first priority."""
    counts: Counts
    episodes: np.ndarray


class Ack(NamedTuple):
    accepted: bool
    """False if the rate limiter refused the turn or the chunk; the actor then tries again."""
    decisions: int
    """The run's total, which drives the actors' schedules."""


class PriorityUpdate(NamedTuple):
    """New TD errors for transitions that were sampled."""

    keys: np.ndarray
    errors: np.ndarray


@dataclass(frozen=True)
class SampleRequest:
    """The learner's call to replay. Frame numbers and keys hold for one incarnation of it."""

    incarnation: int | None
    frames_seen: int
    priority_update: PriorityUpdate | None = None


class Samples(NamedTuple):
    """Arrays of shape (batches, batch size)."""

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
    """Of the learner: after a restart it passes through the same versions again."""
    version: int
    """Updates made."""


@dataclass(frozen=True)
class Weights:
    id: WeightsId
    decisions: int
    arrays: dict[str, np.ndarray]


class Replay(Protocol):
    def request_credit(self, actor: int) -> Ack:
        """Whether a chunk is wanted, asked before playing it so that none goes stale waiting."""

    def insert(self, chunk: Chunk) -> Ack: ...

    def sample(self, request: SampleRequest) -> SampleReply: ...


class WeightStore(Protocol):
    def publish(self, weights: Weights) -> None: ...

    def fetch(self, known: WeightsId | None, wait: bool = False) -> Weights | None:
        """The latest weights, unless they are the known ones; then it may `wait` for the next."""


class Worker(Protocol):
    def step(self) -> bool:
        """Does a little work without blocking. False if it must wait for a call to return."""

    def report(self) -> object:
        """What has happened since the last report."""
