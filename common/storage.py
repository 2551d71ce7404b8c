"""Atomic file writes, and folders on disk or at an fsspec URL that are written that way."""

import os
import re
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self
from uuid import uuid4

import fsspec
from fsspec.implementations.local import LocalFileSystem

from common.errors import InputError
from common.plugins import require

PARTIAL_FILE = r"\..{1,40}\.[0-9a-f]{8}\.partial"
"""The pattern for the name of a file that is still being written."""
RETRIES = 50 if sys.platform == "win32" else 0


@contextmanager
def _as_os_error() -> Iterator[None]:
    """Converts the exceptions that each fsspec backend defines for itself to OSError."""
    try:
        yield
    except OSError:
        raise
    except Exception as error:
        raise OSError(f"{type(error).__name__}: {error}") from error


@dataclass(frozen=True)
class Folder:
    fs: fsspec.AbstractFileSystem
    path: str
    guard: Callable[[], None] = lambda: None
    """A check that runs before every change, and may refuse it by raising."""
    _written: set[str] = field(default_factory=set, compare=False, repr=False)
    """The files written through this folder and its subfolders, which share the set."""

    @classmethod
    def at(cls, location: str | os.PathLike[str]) -> Self:
        location = os.fspath(location)
        if "://" not in location:
            return cls(LocalFileSystem(), local_path(location).resolve().as_posix())
        if location.startswith("s3://"):
            require("s3fs", "s3")
        try:
            # Other processes write here too, so a cached listing would go stale.
            fs, path = fsspec.url_to_fs(location, use_listings_cache=False)
        except (ImportError, ValueError) as error:
            raise InputError(f"cannot open {location}: {error}") from error
        return cls(fs, path.rstrip("/"))

    @property
    def is_local(self) -> bool:
        return isinstance(self.fs, LocalFileSystem)

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def label(self) -> str:
        """The folder's name as valid Unicode, which JSON and Prometheus need."""
        return self.name.encode(errors="surrogateescape").decode(errors="replace")

    @property
    def parent(self) -> Self:
        return replace(self, path=self.path.rpartition("/")[0] or "/")

    def __str__(self) -> str:
        return self.path if self.is_local else self.fs.unstrip_protocol(self.path)

    def __truediv__(self, name: str) -> Self:
        return replace(self, path=f"{self.path}/{name}")

    @_as_os_error()
    def names(self, pattern: str = "(?s).*") -> list[str]:
        """Returns the sorted names that match the whole pattern; a missing folder has none."""
        try:
            paths = [path.rstrip("/") for path in self.fs.ls(self.path, detail=False)]
        except FileNotFoundError, NotADirectoryError:
            return []
        names = (path.rpartition("/")[2] for path in paths if path != self.path)
        return sorted(name for name in names if re.fullmatch(pattern, name))

    @_as_os_error()
    def read(self, name: str) -> bytes:
        return _with_retries(lambda: self.fs.cat_file(f"{self.path}/{name}"))

    def write(self, name: str, data: bytes, exclusive: bool = False) -> None:
        """An exclusive write raises FileExistsError instead of replacing a file."""
        self.guard()
        (self._write_file if self.is_local else self._write_object)(name, data, exclusive)

    def _write_file(self, name: str, data: bytes, exclusive: bool) -> None:
        target = Path(self.path, name)

        def last_check() -> None:
            self.guard()  # check again, since the write may have been slow
            if exclusive:
                target.touch(exist_ok=False)

        target.parent.mkdir(parents=True, exist_ok=True)
        with whole_file(target, last_check) as partial:
            partial.write_bytes(data)
        self._written.add(f"{self.path}/{name}")

    @_as_os_error()
    def _write_object(self, name: str, data: bytes, exclusive: bool) -> None:
        """An object store shows an object only once it is whole."""
        path = f"{self.path}/{name}"
        try:
            self.fs.pipe_file(path, data, mode="create" if exclusive else "overwrite")
        except OSError as error:
            if exclusive and self.fs.exists(path):  # stores word this refusal in many ways
                raise FileExistsError(path) from error
            raise

    def remove_partial_files(self) -> None:
        """Removes unfinished writes, which also stops a frozen writer from completing one."""
        for folder, _, names in Path(self.path).walk() if self.is_local else []:  # follows no link
            for name in names:
                if re.fullmatch(PARTIAL_FILE, name):
                    (folder / name).unlink(missing_ok=True)

    def remove(self, name: str) -> None:
        """Removes one file or link, and never a folder.

        A linked folder may be shared with another run, so there it removes only what it wrote.
        """
        self.guard()
        path = f"{self.path}/{name}"
        if not self.is_local:
            with suppress(FileNotFoundError), _as_os_error():
                self.fs.rm_file(path)
        elif path in self._written or not self._is_behind_link():
            if Path(path).is_symlink() or Path(path).is_file():
                Path(path).unlink(missing_ok=True)
            self._written.discard(path)

    def remove_folder(self, name: str, files: Iterable[str]) -> None:
        """Removes these files from a subfolder in order, and then the subfolder if it is empty."""
        inner = self / name
        for file in files:
            inner.remove(file)
        if self.is_local and Path(inner.path).is_symlink():
            self.remove(name)
        elif not inner.names():
            with suppress(OSError), _as_os_error():  # most object stores have no folders
                self.fs.rmdir(inner.path)

    def _is_behind_link(self) -> bool:
        return Path(self.path).resolve() != Path(self.path)


@contextmanager
def whole_file(path: Path, last_check: Callable[[], None] = lambda: None) -> Iterator[Path]:
    """Yields a temporary path to write to, which replaces `path` only if nothing goes wrong."""
    partial = path.with_name(f".{path.name[:40]}.{uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            yield partial
            os.fsync(file.fileno())
        last_check()
        _with_retries(lambda: partial.replace(path))
    finally:
        partial.unlink(missing_ok=True)


def local_path(typed: str) -> Path:
    try:
        return Path(typed).expanduser()
    except RuntimeError as error:
        raise InputError(f"{typed}: there is no such home directory") from error


def output_path(typed: str, suffixes: Collection[str]) -> Path:
    """Checks that a command can write this file, before the work that goes into it."""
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


def _with_retries[T](action: Callable[[], T]) -> T:
    """Windows refuses to replace a file that is being read, and to read one being replaced."""
    for _ in range(RETRIES):
        with suppress(PermissionError):
            return action()
        time.sleep(0.02)
    return action()
