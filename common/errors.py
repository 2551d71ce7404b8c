"""Failures that are reported as one line, with no traceback."""


class FlapxError(Exception):
    """A run could not go on."""

    exit_code = 1


class InputError(FlapxError):
    """A setting, path or file that the user gave cannot be used."""

    exit_code = 2
