"""Turns Ctrl-C, SIGTERM and a closed terminal into a request to stop at a safe moment."""

import signal
import time
from types import FrameType
from typing import Self

SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]
ECHO_SECONDS = 2  # wrappers such as `timeout` deliver one signal twice


class StopSignal:
    """A second Ctrl-C, a little later, interrupts at once."""

    def __init__(self) -> None:
        self.received: int | None = None
        self._received_at = 0.0

    @property
    def requested(self) -> bool:
        return self.received is not None

    def __enter__(self) -> Self:
        self._previous = {number: signal.getsignal(number) for number in SIGNALS}
        self.install()
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    def install(self) -> None:
        """Call it again after `ray.init`, which puts in a handler of its own."""
        for number, previous in self._previous.items():
            if not (number.name == "SIGHUP" and previous is signal.SIG_IGN):  # under nohup
                signal.signal(number, self._handle)

    def _handle(self, number: int, _: FrameType | None) -> None:
        if self.received is None:
            self.received, self._received_at = number, time.monotonic()
        elif number == signal.SIGINT and time.monotonic() - self._received_at > ECHO_SECONDS:
            raise KeyboardInterrupt
