"""Takes chunks from the actors and gives samples to the learner. It never blocks."""

from collections import deque
from dataclasses import replace

import numpy as np

from common import seeding
from common.config import Config
from common.messages import EPISODE, Chunk, Counts, Delivery, Receipt, Request, Samples
from common.reports import ReplayReport
from common.spec import Spec
from replay import snapshots
from replay.limiter import RateLimiter
from replay.store import TransitionStore
from replay.streams import Stream
from replay.turns import Turns

MIN_ERROR = 1e-4  # so that every transition can still be drawn
MAX_DELIVERY_BYTES = 128 * 2**20  # of frames, once unpacked
MAX_UNREPORTED_CHUNKS = 10_000


class ReplayServer:
    def __init__(self, config: Config, spec: Spec, incarnation: int, counts: Counts) -> None:
        self._config = config
        self._spec = spec
        self._incarnation = incarnation
        self._alpha = config.replay.alpha if config.replay.sampling == "prioritized" else 0.0
        self._max_delivery_frames = MAX_DELIVERY_BYTES // spec.frame_bytes
        self._rng = seeding.generator(config.seed, seeding.Purpose.SAMPLING, incarnation)
        self._streams: dict[int, Stream] = {}
        self._episodes: deque[np.ndarray] = deque(maxlen=MAX_UNREPORTED_CHUNKS)
        self._newest_version: int | None = None
        self.turns = Turns()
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

    def has_news_for(self, request: Request) -> bool:
        return request.incarnation != self._incarnation or self.can_sample()

    def ask_turn(self, actor: int) -> Receipt:
        """Turns only pace the actors: a chunk is judged by the limiter when it comes."""
        size = self._config.actor.games * self._config.actor.chunk_decisions
        wanted = not self.budget_spent and self._limiter.can_insert(size, self.turns.counted * size)
        if wanted:
            self.turns.begin(actor)
        return Receipt(wanted, self.counts.decisions)

    def insert(self, chunk: Chunk) -> Receipt:
        stream = self._streams.get(chunk.actor)
        if stream is None or stream.incarnation < chunk.incarnation:
            stream = self._streams[chunk.actor] = Stream(chunk.incarnation)
        if not stream.has_seen(chunk):
            if not self.can_insert(chunk):
                return Receipt(False, self.counts.decisions)
            block = replace(chunk.frames, first=self.store.frames.stop)
            transitions, errors = stream.append(chunk, block.first)
            self.store.add(block, transitions, self._priorities(errors))
            self._limiter.inserted(len(transitions))
            self.turns.end(chunk.actor)
            self.counts = self.counts.plus(chunk.counts)
            self._episodes.append(chunk.episodes.copy())
            if len(transitions):
                self._newest_version = int(transitions["version"][-1])
        return Receipt(True, self.counts.decisions)

    def sample(self, request: Request) -> Delivery:
        frames_seen = 0
        if request.incarnation == self._incarnation:
            frames_seen = request.frames_seen
            if request.feedback is not None and self._alpha:
                keys, errors = request.feedback
                self.store.reprioritize(keys.ravel(), self._priorities(errors.ravel()))

        blocks = [entry.block for entry in self.store.entries_from(frames_seen)]
        sent = [
            block for block in blocks if block.first - blocks[0].first < self._max_delivery_frames
        ]
        samples = self._draw() if len(sent) == len(blocks) and self.can_sample() else None
        return Delivery(self._incarnation, sent, samples, self.counts.decisions)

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
        """Takes none of a page that is of another run, or does not follow the one before."""
        records = snapshots.read_page(page, self._spec, self._config.env.stack)
        if not records or (self.store.frames and self.store.frames.stop != records[0].block.first):
            return False
        for block, transitions, saved in records:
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
        if drawn is None:  # let the actors through until there is something to learn from
            self._limiter = RateLimiter(self._config.replay.ratio, self._config.band, min_size=1)
            return None
        self._limiter.sampled(self._config.samples_per_fetch)
        transitions, keys, priorities = (
            column.reshape(-1, self._config.learner.batch_size) for column in drawn
        )
        # (N * probability) ** -beta, scaled so that each batch's largest weight is 1.
        importance = (
            priorities.min(axis=1, keepdims=True) / priorities
        ) ** self._config.replay.beta
        return Samples(transitions, keys, importance.astype(np.float32))
