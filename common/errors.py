"""Failures that are reported as one line, with no traceback."""


class FlapxError(Exception):
    """A run could not go on."""

    exit_code = 1


class InputError(FlapxError):
    """A setting, path or file that the user gave cannot be used."""

    exit_code = 2


class Diverged(FlapxError):
    """Trying again would end the same way."""


class EnvFailure(FlapxError):
    """An environment raised an exception. Another instance of it may do better."""


class EnvHang(EnvFailure):
    """A call into an environment was given up on."""


def last_line(message: object) -> str:
    """Of a library's long error or a traceback, which is where the cause stands."""
    return str(message).strip().rpartition("\n")[2]
