"""Optional dependencies, which are imported only when they are used."""

from importlib import import_module
from typing import Any

from common.errors import InputError


def require(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"this needs flapx's {extra} extra, since {error.name or module} is not installed: "
            f"in a clone, run pip install '.[{extra}]'"
        ) from error
