"""Failures that are reported as one line, with no traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class FlapxError(Exception):
    """The base class, for any failure that stops a run or a command."""

    exit_code = 1


class InputError(FlapxError):
    """A setting, path or file that the user gave cannot be used."""

    exit_code = 2


class WrongObservation(InputError, ValueError):
    """An observation does not have the shape or type that the agent takes."""


class Diverged(FlapxError):
    """The loss or the weights are no longer finite, and a restart would not help."""


class EnvFailure(FlapxError):
    """An environment raised an exception. Another instance of it may do better."""


class EnvHang(EnvFailure):
    """A call into an environment did not return in time."""


@contextmanager
def blamed_on(culprit: str) -> Iterator[None]:
    """Reports an exception in the user's own code as bad input."""
    try:
        yield
    except FlapxError, MemoryError:
        raise
    except Exception as error:
        raise InputError(f"{culprit} raised {type(error).__name__}: {last_line(error)}") from error


def last_line(message: object) -> str:
    """Returns the last line of a long error or a traceback, which usually names the cause."""
    return str(message).strip().rpartition("\n")[2]
