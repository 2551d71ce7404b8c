"""Sets up a process for its work: its threads, its heap and its priority."""

import ctypes
import gc
import os
import platform
import subprocess
import sys
import time
from contextlib import suppress
from typing import Any

import psutil

YOUNG_OBJECTS = 10_000  # Many more would let an environment's cycles of garbage pile up.
TRIM_SECONDS = 10.0
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
HAS_GLIBC = platform.libc_ver()[0] == "glibc"

OWN_SESSION: dict[str, Any] = {
    "start_new_session": True,
    "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # Windows has no sessions.
}
"""Options for a child process that Ctrl-C must not reach."""

NICENESS = 10  # With a much higher value, other programs would starve the run.


def collect_garbage_rarely() -> None:
    """At Python's own pace, the collector slows the imports down."""
    gc.set_threshold(YOUNG_OBJECTS)


def use_threads(count: int) -> None:
    import torch

    torch.set_num_threads(count)
    keep_freed_memory()


def flush_denormals(flush: bool) -> None:
    """Avoids the slow denormal numbers that an inactive unit's Adam moments decay into.

    The setting affects all arithmetic on this thread, and on the threads that it starts.
    """
    import torch

    torch.set_flush_denormal(flush)


def keep_freed_memory() -> None:
    """Without this, each update would return its activations to the OS and fault them back in."""
    if HAS_GLIBC:
        ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 256 * 2**20)
        ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 32 * 2**20)  # This is glibc's maximum.


def trim() -> None:
    if HAS_GLIBC:
        ctypes.CDLL(None).malloc_trim(0)


class HeapTrimmer:
    def __init__(self) -> None:
        self._trimmed = time.monotonic()

    def trim_if_due(self) -> None:
        if time.monotonic() - self._trimmed > TRIM_SECONDS:
            self._trimmed = time.monotonic()
            trim()


def lower_priority() -> None:
    """Lowers every thread's priority, since Linux keeps one for each. New threads inherit it."""
    if sys.platform == "linux":
        niceness = max(NICENESS, os.nice(0))  # Only root may lower the niceness.
        for thread in psutil.Process().threads():
            with suppress(OSError):  # The thread has ended, or already has a lower priority.
                os.setpriority(os.PRIO_PROCESS, thread.id, niceness)
