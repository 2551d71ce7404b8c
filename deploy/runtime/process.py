"""Sets up a process for its work: its threads, its heap and its priority."""

import ctypes
import os
import platform
import sys
import time
from contextlib import suppress

import psutil

TRIM_SECONDS = 10.0
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
HAS_GLIBC = platform.libc_ver()[0] == "glibc"

NICENESS = 10  # much nicer, and other programs would starve the run


def use_threads(count: int) -> None:
    import torch

    torch.set_num_threads(count)
    keep_freed_memory()


def flush_denormals(flush: bool) -> None:
    """An idle unit's Adam moments decay into denormal numbers, on which many processors crawl.

    It changes all arithmetic on this thread, and on those that it starts.
    """
    import torch

    torch.set_flush_denormal(flush)


def keep_freed_memory() -> None:
    """Or each update would hand its activations back to the system, and fault them in again."""
    if HAS_GLIBC:
        ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 256 * 2**20)
        ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 32 * 2**20)  # the most that it takes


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
    """Linux keeps a priority for each thread. Later threads inherit it."""
    if sys.platform == "linux":
        niceness = max(NICENESS, os.nice(0))  # only root may take priority back
        for thread in psutil.Process().threads():
            with suppress(OSError):  # it has ended, or is nicer already
                os.setpriority(os.PRIO_PROCESS, thread.id, niceness)
