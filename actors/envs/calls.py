"""Tracks calls into environments, so that one that fails or hangs can be reported."""

import re
import traceback
from pathlib import Path
from types import TracebackType
from typing import ClassVar

from common.errors import EnvFailure, EnvHang, FlapxError, InputError, last_line

OLD_INTERFACE = {
    r"unpack \(expected 5, got 4\)": (
        "step() must return (observation, reward, terminated, truncated, info)"
    ),
    r"reset\(\) got an unexpected keyword argument '(seed|options)'": (
        "reset() must take seed and options, and return (observation, info)"
    ),
}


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
        if error is not None and (failure := explain_failure(self._env_id, error)) is not error:
            raise failure from error


def explain_failure(env_id: str, error: BaseException) -> BaseException:
    """Returns the error to report for one that a call into an environment has raised."""
    if isinstance(error, FlapxError | KeyboardInterrupt | MemoryError):
        return error
    frames = traceback.extract_tb(error.__traceback__)
    if isinstance(error, Interrupted):
        frames.pop()  # The last frame is the signal handler's.
    where = f"({Path(frames[-1].filename).name}, line {frames[-1].lineno})"
    if isinstance(error, Interrupted):
        return EnvHang(f"{env_id} {error} {where}")
    for symptom, cure in OLD_INTERFACE.items():
        if re.search(symptom, str(error)):
            return InputError(f"env.id: {env_id} has the old Gym interface; {cure}")
    cause = f"{type(error).__name__}: {last_line(error)}".removesuffix(": ")
    return EnvFailure(f"{env_id} raised {cause} {where}")


def describe_hang(seconds: float) -> str:
    return f"did not return from one call within actor.hang_seconds, {seconds:g} s"
