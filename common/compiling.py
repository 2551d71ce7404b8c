"""Compiles with numba, and caches the result on disk until its sources change."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba

from common import config

inlined = numba.njit(inline="always")


@cache
def _digest(folder: Path) -> str:
    sources = [path for path in sorted(folder.glob("[a-z]*.py")) if path != Path(config.__file__)]
    numbers = [item for item in vars(config).items() if isinstance(item[1], int | float)]
    contents = [repr(numbers).encode(), *(path.read_bytes() for path in sources)]
    return hashlib.sha256(b"".join(contents)).hexdigest()[:12]


def cached_jit(allocates: bool = False, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """The function may use only its own folder, and the numbers in `common/config.py`."""
    # Without counting references to arrays, a function compiles and runs a sixth faster.
    options |= {"nogil": True, "no_cfunc_wrapper": True, "_nrt": allocates}

    def decorate(function: Callable[..., Any]) -> Any:
        # numba bakes in constants and callees from other files, but watches only the function's
        # own. This name keys the cache, so a digest in it makes any such change recompile.
        function.__qualname__ += f"_{_digest(Path(function.__code__.co_filename).parent)}"
        compiled = numba.njit(**options)(function)
        if not numba.config.DISABLE_JIT:
            with suppress(RuntimeError):  # with no writable cache, each process compiles
                compiled.enable_caching()
        return compiled

    return decorate
