"""Compiles with numba, and keeps the result on disk for as long as it is right."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba

SHARED_CONSTANTS = Path(__file__).with_name("config.py")

inlined = numba.njit(inline="always")


@cache
def _digest(folder: Path) -> str:
    sources = [*sorted(folder.glob("[a-z]*.py")), SHARED_CONSTANTS]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


def cached_jit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """For a function that uses only what is in its own folder, and in `common/config.py`."""

    def decorate(function: Callable[..., Any]) -> Any:
        # numba bakes in constants and callees from other files, yet watches only the function's
        # own. It files the result under this name, so a change to any of them misses the cache.
        function.__qualname__ += f"_{_digest(Path(function.__code__.co_filename).parent)}"
        compiled = numba.njit(nogil=True, **options)(function)
        if not numba.config.DISABLE_JIT:
            with suppress(RuntimeError):  # there is nowhere to write, so each process compiles
                compiled.enable_caching()
        return compiled

    return decorate
