"""The replay server, which stores actors' chunks and samples for the learner without blocking."""

from collections import deque
from dataclasses import replace

import numpy as np

from common import seeding
from common.config import Config
from common.messages import EPISODE, Ack, Chunk, Counts, SampleReply, SampleRequest, Samples
from common.reports import ReplayReport
from common.spec import Spec
from replay import snapshots
from replay.flow_control import InsertCredits, RateLimiter
from replay.store import TransitionStore

MIN_ERROR = 1e-4  # keeps every priority above 0, so that any transition can be drawn
MAX_REPLY_BYTES = 128 * 2**20  # limits the uncompressed frames in one sample reply
MAX_UNREPORTED_CHUNKS = 10_000

FRAME_FIELDS = ("observation", "next_observation")


class ReplayServer:
    def __init__(self, config: Config, spec: Spec, incarnation: int, counts: Counts) -> None:
        self._config = config
        self._spec = spec
        self._incarnation = incarnation
        self._alpha = config.replay.alpha if config.replay.sampling == "prioritized" else 0.0
        self._max_reply_frames = MAX_REPLY_BYTES // spec.frame_bytes
        self._rng = seeding.generator(config.seed, seeding.Purpose.SAMPLING, incarnation)
        self._streams: dict[int, Stream] = {}
        self._episodes: deque[np.ndarray] = deque(maxlen=MAX_UNREPORTED_CHUNKS)
        self._newest_version: int | None = None
        self.credits = InsertCredits()
        self.store = TransitionStore(config.replay.capacity, config.env.stack)
        self.counts = counts
        self._restart_limiter()

    @property
    def budget_spent(self) -> bool:
        return self._config.frames is not None and self.counts.frames >= self._config.frames

    def can_insert(self, chunk: Chunk) -> bool:
        return not self.budget_spent and self._limiter.can_insert(len(chunk.transitions))

    def can_sample(self) -> bool:
        return self._limiter.can_sample(self._config.samples_per_fetch)

    def has_news_for(self, request: SampleRequest) -> bool:
        return request.incarnation != self._incarnation or self.can_sample()

    def request_credit(self, actor: int) -> Ack:
        """Credits only pace the actors: the limiter checks each chunk again on arrival."""
        size = self._config.actor.games * self._config.actor.chunk_decisions
        granted = not self.budget_spent and self._limiter.can_insert(
            size, self.credits.counted * size
        )
        if granted:
            self.credits.begin(actor)
        return Ack(granted, self.counts.decisions)

    def grant_credits(self, actor: int, wanted: int) -> int:
        return sum(self.request_credit(actor).accepted for _ in range(wanted))

    def insert(self, chunk: Chunk) -> Ack:
        stream = self._streams.get(chunk.actor)
        if stream is None or stream.incarnation < chunk.incarnation:
            stream = self._streams[chunk.actor] = Stream(chunk.incarnation)
        if not stream.has_seen(chunk):
            if not self.can_insert(chunk):
                return Ack(False, self.counts.decisions)
            block = replace(chunk.frames, first=self.store.frames.stop)
            transitions, errors = stream.append(chunk, block.first)
            self.store.add(block, transitions, self._priorities(errors))
            self._limiter.inserted(len(transitions))
            self.credits.end(chunk.actor)
            self.counts = self.counts.plus(chunk.counts)
            self._episodes.append(chunk.episodes.copy())
            if len(transitions):
                self._newest_version = int(transitions["version"][-1])
        return Ack(True, self.counts.decisions)

    def sample(self, request: SampleRequest) -> SampleReply:
        frames_seen = 0
        if request.incarnation == self._incarnation:
            frames_seen = request.frames_seen
            if request.priority_update is not None and self._alpha:
                keys, errors = request.priority_update
                self.store.reprioritize(keys.ravel(), self._priorities(errors.ravel()))

        blocks = [entry.block for entry in self.store.entries_from(frames_seen)]
        sent = [block for block in blocks if block.first - blocks[0].first < self._max_reply_frames]
        samples = self._draw() if len(sent) == len(blocks) and self.can_sample() else None
        return SampleReply(self._incarnation, sent, samples, self.counts.decisions)

    def report(self) -> ReplayReport:
        episodes = np.concatenate([np.empty(0, EPISODE), *self._episodes])
        self._episodes.clear()
        return ReplayReport(
            self.counts,
            len(self.store),
            self.store.bytes,
            self._limiter.filled,
            self._newest_version,
            episodes,
        )

    def export(self, first_frame: int) -> snapshots.Page | None:
        return snapshots.export_page(self.store, first_frame)

    def restore(self, page: bytes) -> bool:
        """Loads a saved page. Returns False if it is invalid or does not follow the last."""
        chunks = snapshots.read_page(page, self._spec, self._config.env.stack)
        if not chunks or (self.store.frames and self.store.frames.stop != chunks[0].block.first):
            return False
        for block, transitions, saved in chunks:
            self.store.add(block, transitions, saved if self._alpha else np.ones_like(saved))
        self._restart_limiter()
        return True

    def _restart_limiter(self) -> None:
        replay = self._config.replay
        self._limiter = RateLimiter(
            replay.ratio, self._config.band, replay.min_size, len(self.store)
        )

    def _priorities(self, errors: np.ndarray) -> np.ndarray:
        errors = np.where(np.isfinite(errors), np.abs(errors), 0)
        return (errors + MIN_ERROR) ** self._alpha

    def _draw(self) -> Samples | None:
        drawn = self.store.sample(self._config.samples_per_fetch, self._rng)
        if drawn is None:  # let the actors insert until there is something to sample
            self._limiter = RateLimiter(self._config.replay.ratio, self._config.band, min_size=1)
            return None
        self._limiter.sampled(self._config.samples_per_fetch)
        transitions, keys, priorities = (
            column.reshape(-1, self._config.learner.batch_size) for column in drawn
        )
        # The weights are (N * probability) ** -beta, scaled so that each batch's largest is 1.
        importance = (
            priorities.min(axis=1, keepdims=True) / priorities
        ) ** self._config.replay.beta
        return Samples(transitions, keys, importance.astype(np.float32))


class Stream:
    """Maps the frame numbers of one incarnation of one actor to replay's frame numbers."""

    def __init__(self, incarnation: int) -> None:
        self.incarnation = incarnation
        self._next_sequence = 0
        self._first = 0
        self._positions = np.empty(0, np.int64)
        """Replay's number for each of the actor's frames from `_first` on."""

    def has_seen(self, chunk: Chunk) -> bool:
        return (chunk.incarnation, chunk.sequence) < (self.incarnation, self._next_sequence)

    def append(self, chunk: Chunk, position: int) -> tuple[np.ndarray, np.ndarray]:
        """Returns the transitions, renumbered for frames put at `position`, and their errors."""
        if chunk.sequence != self._next_sequence:  # chunks were lost, so forget the earlier frames
            self._first, self._positions = chunk.frames.first, self._positions[:0]
        self._next_sequence = chunk.sequence + 1
        positions = np.concatenate([self._positions, position + np.arange(chunk.frames.count)])

        oldest = chunk.transitions["observation"][:, 0]
        whole = oldest >= self._first
        transitions = chunk.transitions[whole]
        for field in FRAME_FIELDS:
            transitions[field] = positions[transitions[field] - self._first]

        # No later transition refers to a frame older than the oldest in this chunk.
        unneeded = max(0, oldest.min() - self._first) if len(oldest) else 0
        self._first, self._positions = self._first + unneeded, positions[unneeded:]
        return transitions, chunk.errors[whole]
