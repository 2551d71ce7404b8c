"""The control channel, through which `flapx status` and `flapx scale` talk to a driver.

Its files are in the run directory, and on a cluster also in a Ray actor that any node can reach.
"""

import re
import time
from contextlib import suppress
from uuid import uuid4

from pydantic import BaseModel, ValidationError

from common.errors import FlapxError, InputError
from common.storage import Folder
from deploy.monitoring.status import ENDED, Status
from deploy.runtime.base import KeyValueStore

STATUS = "status.json"
REQUEST_PATTERN = r"\d+-[0-9a-f]{8}\.json"
SILENCE_SECONDS = 20.0
ANSWER_SECONDS = 30.0


class ScaleRequest(BaseModel):
    actors: int


class ControlChannel:
    """The driver's end of the channel, which posts the status and collects scale requests."""

    def __init__(self, store: KeyValueStore) -> None:
        self._store = store
        self._requests = store / "requests"
        billed = isinstance(store, Folder) and not store.is_local
        self.seconds_between_posts = 4.0 if billed else 0.9

    def post(self, status: Status) -> None:
        self._store.write(STATUS, status.model_dump_json(indent=2).encode())

    def collect(self) -> dict[str, int]:
        """Removes the pending requests, and returns the actor count that each asks for."""
        requests = {}
        for name in self._requests.names():
            if re.fullmatch(REQUEST_PATTERN, name):
                with suppress(FileNotFoundError, ValidationError):
                    request = ScaleRequest.model_validate_json(self._requests.read(name))
                    requests[name] = request.actors
                self._requests.remove(name)
        return requests


class ControlClient:
    """The commands' end of the channel, which reads the status and sends scale requests."""

    def __init__(self, store: KeyValueStore) -> None:
        self._store = store
        self._requests = store / "requests"

    def has_status(self) -> bool:
        return STATUS in self._store.names()

    def status(self) -> Status:
        if not self.has_status():
            raise InputError(f"there is no run with a status in {self._store}")
        try:
            status = Status.model_validate_json(self._store.read(STATUS))
        except ValidationError as error:
            raise InputError(
                f"{STATUS} in {self._store} is damaged, or of another flapx"
            ) from error
        if isinstance(self._store, Folder):  # The run may have been copied or renamed.
            status.run = self._store.label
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
