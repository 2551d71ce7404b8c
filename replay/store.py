"""Stores the latest frames and transitions, first in, first out.

Both are numbered in increasing order. A transition's number is its key, so a key becomes
stale once its slot is reused.
"""

from collections import deque
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from common.messages import FrameBlock, transition_dtype
from replay.sum_tree import SumTree


class Entry(NamedTuple):
    """One chunk's frames and transition keys, which are evicted together."""

    block: FrameBlock
    keys: range


class TransitionStore:
    def __init__(self, capacity: int, stack: int) -> None:
        self.capacity = capacity
        self._entries: deque[Entry] = deque()
        self._transitions = np.zeros(capacity, transition_dtype(stack))
        self._tree = SumTree(capacity)
        self._packed_bytes = 0
        self.frames = range(0)
        self.keys = range(0)

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def bytes(self) -> int:
        return self._packed_bytes + len(self) * (self._transitions.itemsize + 8)

    def add(self, block: FrameBlock, transitions: np.ndarray, priorities: np.ndarray) -> None:
        if not self._entries:
            self.frames = range(block.first, block.first)
        assert block.first == self.frames.stop, "frames must be numbered consecutively"
        while max(len(self.frames) + block.count, len(self) + len(transitions)) > self.capacity:
            if not self._entries:  # a restored chunk is larger than the whole capacity
                self.frames = range(block.end, block.end)
                return
            self._evict()
        keys = range(self.keys.stop, self.keys.stop + len(transitions))
        slots = self._slots(keys)
        self._transitions[slots] = transitions
        self._tree.set(slots, priorities)
        self._entries.append(Entry(block, keys))
        self._packed_bytes += len(block.data)
        self.frames = range(self.frames.start, block.end)
        self.keys = range(self.keys.start, keys.stop)

    def sample(
        self, count: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        """Draws by priority. Returns transitions, keys and priorities, or None if empty."""
        slots, missing = np.empty(count, np.int64), np.arange(count)
        while len(missing):
            if not self._tree.total:
                return None
            slots[missing] = drawn = self._tree.find(rng.random(len(missing)))
            # A few transitions outlive their oldest frame. They get priority 0 when first drawn.
            orphaned = self._transitions["observation"][drawn, 0] < self.frames.start
            self._tree.set(drawn[orphaned], np.zeros(orphaned.sum()))
            missing = missing[orphaned]
        keys = self.keys.start + (slots - self.keys.start) % self.capacity
        return self._transitions.take(slots), keys, self._tree.priorities[slots]

    def reprioritize(self, keys: np.ndarray, priorities: np.ndarray) -> None:
        live = keys >= self.keys.start
        self._tree.set(keys[live] % self.capacity, priorities[live])

    def entries_from(self, frame: int) -> Iterator[Entry]:
        """Yields the oldest first, but searches from the newest, since few are usually wanted."""
        newer = takewhile(lambda entry: entry.block.first >= frame, reversed(self._entries))
        return reversed(list(newer))

    def transitions(self, keys: range) -> np.ndarray:
        return self._transitions.take(self._slots(keys))

    def priorities(self, keys: range) -> np.ndarray:
        return self._tree.priorities[self._slots(keys)]

    def _slots(self, keys: range) -> np.ndarray:
        return np.arange(keys.start, keys.stop) % self.capacity

    def _evict(self) -> None:
        block, keys = self._entries.popleft()
        self._tree.set(self._slots(keys), np.zeros(len(keys)))
        self._packed_bytes -= len(block.data)
        self.frames = range(block.end, self.frames.stop)
        self.keys = range(keys.stop, self.keys.stop)
