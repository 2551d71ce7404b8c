"""Replay as pages of msgpack. What is stored never changes, so a page is written only once.

A page keeps the priorities of the moment it was made.
"""

from typing import NamedTuple

import msgpack
import numpy as np
import zstandard

from common.messages import FrameBlock
from replay.store import TransitionStore

PAGE_BYTES = 4 * 2**20  # small enough that making one does not hold up the learner


class Page(NamedTuple):
    frames: range
    data: bytes
    stored_frames: range
    """All that replay held at the time. Pages that end before these are no longer needed."""


def export_page(store: TransitionStore, first_frame: int) -> Page | None:
    """The oldest entries from that frame on; None if there are none."""
    records, size = [], 0
    for block, keys in store.entries_from(first_frame):
        transitions = store.transitions(keys).tobytes()
        records.append(
            {
                "first": block.first,
                "count": block.count,
                "frames": block.data,
                "transitions": zstandard.compress(transitions, level=1),
                "priorities": store.priorities(keys).astype("<f4").tobytes(),
            }
        )
        size += len(block.data) + len(transitions)
        if size >= PAGE_BYTES:
            break
    if not records:
        return None
    frames = range(records[0]["first"], block.end)  # type: ignore[call-overload]
    return Page(frames, msgpack.packb(records), store.frames)


def import_page(store: TransitionStore, data: bytes, uniform: bool) -> None:
    """Pages must come in order, with none missing in between."""
    dtype = store.transitions(range(0)).dtype
    for record in msgpack.unpackb(data):
        priorities = np.frombuffer(record["priorities"], "<f4")
        store.add(
            FrameBlock(record["first"], record["count"], record["frames"]),
            np.frombuffer(zstandard.decompress(record["transitions"]), dtype),
            np.ones_like(priorities) if uniform else priorities,
        )
