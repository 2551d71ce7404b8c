"""Checks that a command can write its file, before the work that goes into it."""

import tempfile
from collections.abc import Collection
from pathlib import Path

from common.errors import InputError
from common.storage import local_path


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
