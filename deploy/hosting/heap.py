"""Tells glibc when to give freed memory back: not after each update, but every few seconds."""

import ctypes
import platform
import time

TRIM_SECONDS = 10.0
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
HAS_GLIBC = platform.libc_ver()[0] == "glibc"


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
