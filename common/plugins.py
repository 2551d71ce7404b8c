"""Finds a user's own code, which a setting names as `module:name`."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType

from common.errors import InputError, last_line


def is_own(name: str) -> bool:
    return ":" in name


def import_own(name: str, setting: str) -> ModuleType:
    """It may lie in the current directory, where `python -m` would look and `flapx` would not."""
    with suppress(FileNotFoundError):  # the directory has been removed
        if (here := str(Path.cwd())) not in sys.path:
            sys.path.append(here)
    module = name.partition(":")[0]
    try:
        return import_module(module)
    except Exception as error:
        cause = f"{type(error).__name__}: {last_line(error)}"
        raise InputError(f"{setting}: cannot import {module!r}: {cause}") from error


def choose[T](built_in: Mapping[str, T], name: str, setting: str) -> T:
    if not is_own(name):
        return built_in[name]
    module, function = import_own(name, setting), name.partition(":")[2]
    if not callable(getattr(module, function, None)):
        raise InputError(f"{setting}: {module.__name__} has no function {function!r}")
    return getattr(module, function)
