"""A file that a command makes: checked before the work, and written whole or not at all."""

import os
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from common.errors import InputError
from common.storage import PARTIAL_SUFFIX, local_path


def output_path(typed: str, suffixes: Collection[str]) -> Path:
    if "://" in typed:
        raise InputError(f"cannot write {typed}: give a local path")
    path = local_path(typed)
    if path.suffix.lower() not in suffixes:
        raise InputError(f"cannot write {typed}: its name must end in {' or '.join(suffixes)}")
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"cannot write {typed}: it exists, and is not a file")
        tempfile.TemporaryFile(dir=path.parent).close()
    except FileNotFoundError as error:
        raise InputError(f"cannot write {typed}: there is no folder {path.parent}") from error
    except OSError as error:
        raise InputError(f"cannot write {typed}: {error.strerror}") from error
    return path


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Gives a path to write to, which replaces `path` only if nothing goes wrong."""
    partial = path.with_name(f".{uuid4().hex[:8]}{PARTIAL_SUFFIX}")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
