"""Gives freed memory back. After a burst, such as reloading replay, glibc would keep it."""

import ctypes
import platform
import time

TRIM_SECONDS = 10.0
HAS_GLIBC = platform.libc_ver()[0] == "glibc"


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
