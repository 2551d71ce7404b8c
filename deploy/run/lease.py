"""A lease that gives a run one driver, on any storage and without synchronised clocks.

Each start of a run exclusively creates the next numbered file in claims/, and keeps renewing it.
The highest number owns the run. A driver checks that before every write, so one that was frozen
and replaced finds out when it wakes.
"""

import logging
import os
import socket
import threading
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

import psutil
from pydantic import BaseModel, PositiveInt, ValidationError

from common.errors import FlapxError, InputError
from common.storage import PARTIAL_FILE, Folder

FILE_PATTERN = r"\d{6}\.json"
RENEW_SECONDS = 2.0
EXPIRY_SECONDS = 20.0

log = logging.getLogger("flapx")


class Lease:
    def __init__(self, run: Folder, last_start: int = 0) -> None:
        """The lease's number will exceed `last_start` even if earlier lease files are missing."""
        self._run = run
        self._last_start = last_start
        self._holder = LeaseHolder.this_process()
        self._leaving = threading.Event()
        self._renewer = threading.Thread(target=self._keep_renewing, daemon=True)
        self.lost: LeaseLost | None = None
        self.start = 0
        """This lease's number, which counts the run's starts."""
        self.folder = replace(run, guard=self._check)
        """The run's folder, which refuses writes once the lease is lost."""

    def __enter__(self) -> Self:
        try:
            self._take()
        except OSError as error:
            raise LeaseRefused(f"--run-dir: cannot write to {self._run}: {error}") from error
        self._renewer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._leaving.set()
        self._renewer.join(EXPIRY_SECONDS)
        self._holder.released = True
        self._renew()

    def _take(self) -> None:
        previous = newest_number(self._run)
        if previous:
            self._wait_for_expiry(previous)
        self.start = max(previous, self._last_start) + 1
        try:
            (self._run / "claims").write(_file(self.start), self._renewed(), exclusive=True)
        except FileExistsError as error:
            raise LeaseRefused(f"{self._run} has just been taken by another driver") from error
        leases = self.folder / "claims"
        for name in leases.names(FILE_PATTERN):
            if name < _file(self.start):
                leases.remove(name)
        self._run.remove_partial_files()

    def _wait_for_expiry(self, number: int) -> None:
        seen = holder(self._run, number)
        if seen is not None and seen.is_known_gone:
            return
        log.info(
            "%s is claimed; waiting up to %.0f s for a sign of life", self._run, EXPIRY_SECONDS
        )
        deadline = time.monotonic() + EXPIRY_SECONDS
        while time.monotonic() < deadline:
            time.sleep(RENEW_SECONDS / 4)
            current = holder(self._run, number)
            if current is not None and current.is_known_gone:
                return
            if current is not None and current != seen:
                raise LeaseRefused(
                    f"{self._run} is in use by process {current.pid} on {current.host}"
                )

    def _check(self) -> None:
        # The number alone would miss a directory that was deleted and started anew.
        newest = newest_number(self._run)
        owner = holder(self._run, newest)
        if newest > self.start or (owner and owner.process != self._holder.process):
            self.lost = LeaseLost(f"another driver has taken over {self._run}; this one stops")
        if self.lost is not None:
            raise self.lost

    def _renewed(self) -> bytes:
        self._holder.renewed_at = time.time()
        return self._holder.model_dump_json().encode()

    def _renew(self) -> None:
        with suppress(Exception):  # Storage that fails here also fails the saves, which report it.
            (self.folder / "claims").write(_file(self.start), self._renewed())

    def _keep_renewing(self) -> None:
        while not self._leaving.wait(RENEW_SECONDS):
            self._renew()


class LeaseRefused(InputError):
    """The folder is in use, or cannot be written. A later try may succeed."""


class LeaseLost(FlapxError):
    pass


def _process_space() -> int:
    """Identifies the PID namespace, since containers can share a host name but not processes."""
    namespace = Path("/proc/self/ns/pid")
    return namespace.stat().st_ino if namespace.exists() else 0


class LeaseHolder(BaseModel):
    host: str
    process_space: int
    pid: PositiveInt
    renewed_at: float = 0.0
    released: bool = False

    @classmethod
    def this_process(cls) -> Self:
        return cls(host=socket.gethostname(), process_space=_process_space(), pid=os.getpid())

    @property
    def process(self) -> tuple[str, int, int]:
        return self.host, self.process_space, self.pid

    @property
    def is_known_gone(self) -> bool:
        if self.released or self.process[:2] != self.this_process().process[:2]:
            return self.released
        try:
            return psutil.Process(self.pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True


def _file(number: int) -> str:
    return f"{number:06d}.json"


def newest_number(run: Folder) -> int:
    names = (run / "claims").names(FILE_PATTERN)
    return max((int(name.removesuffix(".json")) for name in names), default=0)


def is_unused(folder: Folder) -> bool:
    """Whether the folder is empty, apart from what a driver leaves if it dies at once."""
    return folder.names() == folder.names(f"claims|{PARTIAL_FILE}")


def holder(run: Folder, number: int) -> LeaseHolder | None:
    """Returns who holds that lease, or None if it is unreadable, as while it is being created."""
    try:
        return LeaseHolder.model_validate_json((run / "claims").read(_file(number)))
    except FileNotFoundError, ValidationError:
        return None
