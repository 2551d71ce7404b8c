"""Tracks calls into environments, so that one that fails or hangs can be reported."""

import traceback
from pathlib import Path
from types import TracebackType
from typing import ClassVar

from common.errors import EnvFailure, EnvHang, FlapxError, last_line


class Interrupted(BaseException):
    """Aborts a hung call. An environment's own `except Exception` does not catch it."""


class EnvCall:
    """Wraps one call into an environment. Only one thread per process may make such calls."""

    under_way: ClassVar[int | None] = None
    """The current call's serial number. A watchdog that keeps seeing it has found a hang."""
    _count: ClassVar[int] = 0

    def __init__(self, env_id: str) -> None:
        self._env_id = env_id

    def __enter__(self) -> None:
        EnvCall.under_way = EnvCall._count = EnvCall._count + 1

    def __exit__(self, _: object, error: BaseException | None, trace: TracebackType | None) -> None:
        EnvCall.under_way = None
        if error is None or isinstance(error, FlapxError | KeyboardInterrupt | MemoryError):
            return
        kind: type[EnvFailure]
        frames = traceback.extract_tb(trace)
        if isinstance(error, Interrupted):
            kind, what, frame = EnvHang, str(error), frames[:-1][-1]  # skip the interrupter's frame
        else:
            cause = f"{type(error).__name__}: {last_line(error)}".removesuffix(": ")
            kind, what, frame = EnvFailure, f"raised {cause}", frames[-1]
        where = f"{Path(frame.filename).name}, line {frame.lineno}"
        raise kind(f"{self._env_id} {what} ({where})") from error


def describe_hang(seconds: float) -> str:
    return f"did not return from one call within actor.hang_seconds, {seconds:g} s"
