"""Saves and loads replay as msgpack pages. Stored data never changes, so each is written once.

A page keeps the priorities that its transitions had when it was made.
"""

from compression import zstd
from itertools import pairwise
from operator import index
from typing import Any, NamedTuple

import msgpack
import numpy as np

from common.messages import FrameBlock, transition_dtype
from common.spec import Spec
from replay.store import TransitionStore

PAGE_BYTES = 4 * 2**20  # small enough that making one does not hold up the learner


class Page(NamedTuple):
    frames: range
    data: bytes
    stored_frames: range
    """The frames that replay held at the time. Pages that end before these can be deleted."""


class SavedChunk(NamedTuple):
    block: FrameBlock
    transitions: np.ndarray
    priorities: np.ndarray


def export_page(store: TransitionStore, first_frame: int) -> Page | None:
    """Returns a page of the oldest entries from `first_frame` on, or None if there are none."""
    chunks, size = [], 0
    for block, keys in store.entries_from(first_frame):
        transitions = store.transitions(keys).tobytes()
        chunks.append(
            {
                "first": block.first,
                "count": block.count,
                "frames": block.data,
                "transitions": zstd.compress(transitions, level=1),
                "priorities": store.priorities(keys).astype("<f4").tobytes(),
            }
        )
        size += len(block.data) + len(transitions)
        if size >= PAGE_BYTES:
            break
    if not chunks:
        return None
    frames = range(chunks[0]["first"], block.end)  # type: ignore[call-overload]
    return Page(frames, msgpack.packb(chunks), store.frames)


def read_page(data: bytes, spec: Spec, stack: int) -> list[SavedChunk] | None:
    """Returns None if the data is not a valid page for this spec and stack depth."""
    try:
        chunks = [_read_chunk(chunk, spec, stack) for chunk in msgpack.unpackb(data)]
    except ValueError, LookupError, TypeError, zstd.ZstdError:
        return None
    consecutive = all(a.block.end == b.block.first for a, b in pairwise(chunks))
    return chunks if chunks and consecutive else None


def _read_chunk(chunk: dict[str, Any], spec: Spec, stack: int) -> SavedChunk:
    block = FrameBlock(index(chunk["first"]), index(chunk["count"]), chunk["frames"])
    priorities, dtype = np.frombuffer(chunk["priorities"], "<f4"), transition_dtype(stack)
    sizes = [
        zstd.get_frame_info(chunk[part]).decompressed_size for part in ("frames", "transitions")
    ]
    if sizes != [block.count * spec.frame_bytes, len(priorities) * dtype.itemsize]:
        raise ValueError("it is of other observations")
    transitions = np.frombuffer(zstd.decompress(chunk["transitions"]), dtype)
    actions = np.concatenate([transitions["action"], transitions["next_action"]])
    if not (
        0 <= block.first < 2**62
        and (transitions["next_observation"] < block.end).all()
        and ((actions >= 0) & (actions < spec.actions)).all()
        and (np.isfinite(priorities) & (priorities >= 0)).all()
    ):
        raise ValueError("its values are out of range")
    return SavedChunk(block, transitions, priorities)
