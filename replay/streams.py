"""Joins an actor's chunks up, and turns its frame numbers into replay's."""

import numpy as np

from common.messages import Chunk

FRAME_FIELDS = ("observation", "next_observation")


class Stream:
    """The play of one incarnation of one actor."""

    def __init__(self, incarnation: int) -> None:
        self.incarnation = incarnation
        self._next_sequence = 0
        self._first = 0
        self._positions = np.empty(0, np.int64)
        """Replay's number for each of the actor's frames from `_first` on."""

    def has_seen(self, chunk: Chunk) -> bool:
        return (chunk.incarnation, chunk.sequence) < (self.incarnation, self._next_sequence)

    def append(self, chunk: Chunk, position: int) -> tuple[np.ndarray, np.ndarray]:
        """Given where the chunk's frames go, returns its transitions, renumbered, and errors."""
        if chunk.sequence != self._next_sequence:  # a gap: what came before does not join up
            self._first, self._positions = chunk.frames.first, self._positions[:0]
        self._next_sequence = chunk.sequence + 1
        positions = np.concatenate([self._positions, position + np.arange(chunk.frames.count)])

        oldest = chunk.transitions["observation"][:, 0]
        whole = oldest >= self._first
        transitions = chunk.transitions[whole]
        for field in FRAME_FIELDS:
            transitions[field] = positions[transitions[field] - self._first]

        # No later transition reaches back further than these did.
        unneeded = max(0, oldest.min() - self._first) if len(oldest) else 0
        self._first, self._positions = self._first + unneeded, positions[unneeded:]
        return transitions, chunk.errors[whole]
