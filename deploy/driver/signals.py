"""Stops the driver on Ctrl-C or SIGTERM, or when an environment hangs in its process."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from types import FrameType
from typing import Self

from actors.envs.calls import EnvCall, Interrupted, describe_hang
from deploy.runtime.base import awake_time

SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]
ECHO_SECONDS = 2  # Wrappers such as `timeout` deliver one signal twice within this time.
TICK_SECONDS = 0.2
GRACE_SECONDS = 3.0  # A call gets this long to end after a stop request or an interrupt.


class StopSignal:
    """Turns a signal into a request to stop. A later second Ctrl-C interrupts at once."""

    def __init__(self) -> None:
        self.received: int | None = None
        self._received_at = 0.0

    @property
    def requested(self) -> bool:
        return self.received is not None

    def __enter__(self) -> Self:
        can_handle = threading.current_thread() is threading.main_thread()
        self._previous = {number: signal.getsignal(number) for number in SIGNALS if can_handle}
        self.install()
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    def install(self) -> None:
        """Installs the handlers. Call it again after `ray.init`, which installs its own."""
        for number, previous in self._previous.items():
            if not (number.name == "SIGHUP" and previous is signal.SIG_IGN):  # Respect nohup.
                signal.signal(number, self._handle)

    def _handle(self, number: int, _: FrameType | None) -> None:
        if self.received is None:
            self.received, self._received_at = number, time.monotonic()
        elif number == signal.SIGINT and time.monotonic() - self._received_at > ECHO_SECONDS:
            raise KeyboardInterrupt


class Watchdog:
    """Interrupts a hung environment call with a signal, and calls `give_up` if that fails."""

    def __init__(
        self, hang_seconds: float, should_stop: Callable[[], bool], give_up: Callable[[str], None]
    ) -> None:
        self._hang_seconds = hang_seconds
        self._should_stop = should_stop
        self._give_up = give_up
        self._reason = ""
        self._traced = sys.gettrace() is not None
        self._done = threading.Event()
        on_main_thread = threading.current_thread() is threading.main_thread()
        self._signal = getattr(signal, "SIGUSR1", None) if on_main_thread else None

    def __enter__(self) -> Self:
        if self._signal:
            self._previous_handler = signal.signal(self._signal, self._interrupt)
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()
        if self._signal:
            signal.signal(self._signal, self._previous_handler)

    def _watch(self) -> None:
        call, call_began, stop_began = None, 0.0, None
        while not self._done.wait(TICK_SECONDS):
            if (current := EnvCall.under_way) is None or self._is_debugged():
                continue
            now = awake_time()  # Reading the clock also makes time in a slow environment count.
            if current != call:
                call, call_began = current, now
            if stop_began is None and self._should_stop():
                stop_began = now
            if now - call_began > self._hang_seconds:
                self._break_into(current, describe_hang(self._hang_seconds))
            elif stop_began is not None and now - stop_began > GRACE_SECONDS:
                self._break_into(current, "was interrupted in a call, so that the run can stop")

    def _break_into(self, call: int, reason: str) -> None:
        self._reason = reason
        if self._signal:
            signal.pthread_kill(threading.main_thread().ident or 0, self._signal)
        if not self._done.wait(GRACE_SECONDS) and EnvCall.under_way == call:
            self._give_up(reason)

    def _interrupt(self, *_: object) -> None:
        if self._reason and EnvCall.under_way is not None:
            raise Interrupted(self._reason)

    def _is_debugged(self) -> bool:
        """Detects a debugger, since a breakpoint in an environment looks like a hang."""
        return self._traced or sys.monitoring.get_tool(sys.monitoring.DEBUGGER_ID) is not None


def watching_for_hangs(env_id: str, hang_seconds: float) -> Watchdog:
    """For calls into an environment before a run has started, when there is nothing to save."""

    def give_up(reason: str) -> None:
        print(f"flapx: {env_id} {reason}", file=sys.stderr, flush=True)
        os._exit(1)

    return Watchdog(hang_seconds, lambda: False, give_up)
