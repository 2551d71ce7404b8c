"""Where a driver leaves its status, and `flapx scale` leaves its requests.

It is a folder: the run directory, and on a cluster also a corner of Ray's own key-value store.
"""

import re
import time
from contextlib import suppress
from typing import Protocol, Self
from uuid import uuid4

from pydantic import BaseModel, ValidationError

from common.errors import FlapxError, InputError
from common.storage import Folder
from deploy.watch.status import ENDED, Status

STATUS = "status.json"
REQUEST_PATTERN = r"\d+-[0-9a-f]{8}\.json"
SILENCE_SECONDS = 20.0
ANSWER_SECONDS = 30.0


class Shelf(Protocol):
    def __truediv__(self, name: str) -> Self: ...

    def names(self) -> list[str]: ...

    def read(self, name: str) -> bytes: ...

    def write(self, name: str, data: bytes) -> None: ...

    def remove(self, name: str) -> None: ...


class ScaleRequest(BaseModel):
    actors: int


class Desk:
    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf
        self._requests = shelf / "requests"
        billed = isinstance(shelf, Folder) and not shelf.is_local
        self.seconds_between_posts = 4.0 if billed else 0.9

    # The driver's side.

    def post(self, status: Status) -> None:
        self._shelf.write(STATUS, status.model_dump_json(indent=2).encode())

    def collect(self) -> dict[str, int]:
        """Takes the requests away; returns the actor count that each asks for."""
        requests = {}
        for name in self._requests.names():
            if re.fullmatch(REQUEST_PATTERN, name):
                with suppress(FileNotFoundError, ValidationError):
                    requests[name] = ScaleRequest.model_validate_json(
                        self._requests.read(name)
                    ).actors
                self._requests.remove(name)
        return requests

    # The visitor's side.

    def has_status(self) -> bool:
        return STATUS in self._shelf.names()

    def status(self) -> Status:
        if not self.has_status():
            raise InputError(f"there is no run with a status in {self._shelf}")
        try:
            status = Status.model_validate_json(self._shelf.read(STATUS))
        except ValidationError as error:
            raise InputError(
                f"{STATUS} in {self._shelf} is damaged, or of another flapx"
            ) from error
        if isinstance(self._shelf, Folder):  # it may have been copied or renamed since
            status.run = self._shelf.label
        silent = time.time() - status.written_at > SILENCE_SECONDS
        if status.state not in ENDED and (silent or status.driver.is_known_gone):
            return status.model_copy(
                update={"state": "lost", "actors": 0, "workers": [], "bottleneck": None}
            )
        return status

    def scale(self, actors: int) -> Status:
        """Returns the status from just before the change, which shows what limited the run."""
        before = self.status()
        if before.state in ENDED:
            raise InputError(f"this run is {before.state}; resume it with --actors {actors}")
        name = f"{time.time_ns()}-{uuid4().hex[:8]}.json"
        self._requests.write(name, ScaleRequest(actors=actors).model_dump_json().encode())
        try:
            deadline = time.monotonic() + ANSWER_SECONDS
            while name not in (status := self.status()).answers:
                if status.state in ENDED:
                    raise InputError(f"this run is now {status.state}")
                if time.monotonic() > deadline:
                    raise FlapxError(f"the run did not answer within {ANSWER_SECONDS:.0f} s")
                time.sleep(0.1)
        finally:
            self._requests.remove(name)
        if refusal := status.answers[name]:
            raise InputError(refusal)
        return before
