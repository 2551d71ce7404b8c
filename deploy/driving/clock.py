"""A clock that stands still while the process is frozen or the laptop sleeps."""

import threading
import time

LONGEST_IDLE_GAP = 1.0


class _AwakeClock:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._wall, self._cpu = time.monotonic(), time.process_time()
        self._seconds = 0.0

    def now(self) -> float:
        """Read it often: a long gap between readings counts only if the process was computing."""
        with self._lock:
            wall, cpu = time.monotonic(), time.process_time()
            self._seconds += min(wall - self._wall, cpu - self._cpu + LONGEST_IDLE_GAP)
            self._wall, self._cpu = wall, cpu
            return self._seconds


awake_time = _AwakeClock().now
