"""Compiles with numba, and caches the result on disk until its sources change."""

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
    """The function may use only what is in its own folder and in `common/config.py`."""

    def decorate(function: Callable[..., Any]) -> Any:
        # numba bakes in constants and callees from other files, but watches only the function's
        # own. This name keys the cache, so a digest in it makes any such change recompile.
        function.__qualname__ += f"_{_digest(Path(function.__code__.co_filename).parent)}"
        compiled = numba.njit(nogil=True, **options)(function)
        if not numba.config.DISABLE_JIT:
            with suppress(RuntimeError):  # with no writable cache, each process compiles
                compiled.enable_caching()
        return compiled

    return decorate
