"""Frame stacks, with time as the last axis: the layout that convolutions are fastest in."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from common.compiling import cached_jit


@cache
def _interleaver(depth: int) -> Callable[[np.ndarray, np.ndarray, np.ndarray], None]:
    # With the depth fixed and the slots in registers, the inner loops become vector shuffles.
    @cached_jit()
    def interleave(frames: np.ndarray, slots: np.ndarray, stacks: np.ndarray) -> None:
        for row in range(len(slots)):
            stack, sources = stacks[row], to_fixed_tuple(slots[row], depth)
            for pixel in range(frames.shape[1]):
                for age in range(depth):
                    stack[pixel * depth + age] = frames[np.uint64(sources[age]), pixel]

    return interleave


def gather_stacks(frames: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """A fast `np.moveaxis(frames[slots], 1, -1)`, for slots of shape (stacks, depth)."""
    count, depth = slots.shape
    stacks = np.empty((count, *frames.shape[1:], depth), frames.dtype)
    _interleaver(depth)(frames.reshape(len(frames), -1), slots, stacks.reshape(count, -1))
    return stacks


class FrameStack:
    """The latest frames of many environments. An episode starts with its first frame repeated."""

    def __init__(self, first_frames: np.ndarray, depth: int) -> None:
        self._ring = np.repeat(first_frames[np.newaxis], depth, axis=0)
        self._oldest = 0
        rows = np.arange(depth * len(first_frames)).reshape(depth, -1)
        self._slots = [np.roll(rows, -oldest, axis=0).T.copy() for oldest in range(depth)]

    def push(self, frames: np.ndarray) -> None:
        self._ring[self._oldest] = frames
        self._oldest = (self._oldest + 1) % len(self._ring)

    def restart(self, indices: np.ndarray, first_frames: np.ndarray) -> None:
        self._ring[:, indices] = first_frames

    def stacks(self) -> np.ndarray:
        """Returns a new array of shape (envs, *frame, depth), oldest frame first."""
        frames = self._ring.reshape(-1, *self._ring.shape[2:])
        return gather_stacks(frames, self._slots[self._oldest])
