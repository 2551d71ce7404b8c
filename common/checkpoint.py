"""Writes, finds and validates checkpoints: folders of tensors and data, committed by a manifest."""

import logging
import os
import re
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any, Literal, NamedTuple, Self

from pydantic import Field, ValidationError, model_validator

from common import settings
from common.errors import InputError
from common.formats import FORMAT, Checksum, Counter, Versioned
from common.messages import Counts
from common.metrics import StoredMetric
from common.storage import Folder

MANIFEST, AGENT, LEARNER = "manifest.json", "agent.pt", "learner.pt"

Kind = Literal["periodic", "final", "best"]
RESUMABLE: tuple[Kind, ...] = ("periodic", "final")


log = logging.getLogger("flapx")


class Checkpoint:
    """Reads one checkpoint, and raises `Damaged` if a file in it is missing or invalid."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self._files: dict[str, bytes] = {}
        try:
            self.manifest = Manifest.parse(folder.read(MANIFEST), folder)
        except (FileNotFoundError, ValidationError) as error:
            raise self._damaged(f"{MANIFEST} is missing or unreadable") from error

    def read(self, name: str) -> bytes:
        """Fetches each file only once, since the store may be remote."""
        if name in self._files:
            return self._files[name]
        try:
            data = self.folder.read(name)
        except FileNotFoundError as error:
            raise self._damaged(f"{name} is missing") from error
        if Checksum.of(data) != self.manifest.files.get(name):
            raise self._damaged(f"{name} does not match its checksum")
        self._files[name] = data
        return data

    def load(self, name: str) -> dict[str, Any]:
        # This imports torch, which a driver can do without.
        from common.checkpoint_files import AgentContents, LearnerContents, decode

        data = self.read(name)
        try:
            loaded = decode(data, AgentContents if name == AGENT else LearnerContents)
        except ValueError as error:
            raise self._damaged(f"{name} {error}") from error
        if name == AGENT:
            settings.from_stored(loaded["config"], f"checkpoint {self.folder}")
        return loaded

    def _damaged(self, cause: str) -> Damaged:
        return Damaged(f"checkpoint {self.folder} is damaged: {cause}")


class Damaged(InputError):
    """A checkpoint cannot be read, so the caller may fall back to an older one."""


class Manifest(Versioned):
    format: int = FORMAT
    saved_at: float = Field(allow_inf_nan=False)
    """When the checkpoint was saved, in Unix time."""
    seconds: float = Field(ge=0, allow_inf_nan=False)
    """How long the run had trained."""
    counts: Counts
    updates: Counter
    skill: StoredMetric | None = None
    files: dict[str, Checksum] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not all(0 <= count < 2**63 for count in self.counts):
            raise ValueError("a count is out of range")
        return self


class Name(NamedTuple):
    """The parts of a checkpoint's folder name, which sort from oldest to newest."""

    start: int
    """The number of the start or resume that wrote the checkpoint."""
    number: int
    kind: str

    def __str__(self) -> str:
        return f"{self.start:03d}-{self.number:05d}-{self.kind}"


def checkpoint_names(run: Folder, kinds: Iterable[Kind]) -> list[Name]:
    """Lists the checkpoints newest first, including uncommitted ones."""
    pattern = re.compile(rf"(\d+)-(\d+)-({'|'.join(kinds)})")
    matches = filter(None, map(pattern.fullmatch, (run / "checkpoints").names()))
    return sorted((Name(int(m[1]), int(m[2]), m[3]) for m in matches), reverse=True)


def committed(run: Folder, kinds: Iterable[Kind]) -> list[Folder]:
    """Lists the checkpoints that have a manifest, newest first."""
    folders = (run / "checkpoints" / str(name) for name in checkpoint_names(run, kinds))
    return [folder for folder in folders if MANIFEST in folder.names()]


def write(folder: Folder, manifest: Manifest, files: dict[str, bytes]) -> Manifest:
    for name, data in files.items():
        folder.write(name, data)
    checksums = {name: Checksum.of(data) for name, data in files.items()}
    complete = manifest.model_copy(update={"files": checksums})
    folder.write(MANIFEST, complete.model_dump_json(indent=2, exclude_none=True).encode())
    return complete


def first_undamaged[T](folders: list[Folder], load: Callable[[Checkpoint], T]) -> T:
    """Loads the first checkpoint that is not damaged, and logs the ones that it skips."""
    for folder, fallback in pairwise(folders):
        try:
            return load(Checkpoint(folder))
        except Damaged as error:
            log.warning("%s; falling back to %s", error, fallback.name)
    return load(Checkpoint(folders[-1]))


def agents_at(path: str | os.PathLike[str]) -> list[Folder]:
    """Returns the checkpoint at this path, or a run's: the best first, and then the newest."""
    folder = Folder.at(path)
    if folder.name in (AGENT, LEARNER, MANIFEST):
        folder = folder.parent
    if MANIFEST in folder.names():
        return [folder]
    if not (found := committed(folder, ["best"]) + committed(folder, RESUMABLE)):
        raise InputError(f"{folder} is neither a checkpoint nor a run that has saved one")
    return found


def find(run: Folder, name: str) -> list[Folder]:
    """Returns the checkpoints that a name such as "best" or "final" can mean, newest first."""
    kinds: dict[str, tuple[Kind, ...]] = {
        "newest": RESUMABLE,
        "final": ("final",),
        "best": ("best",),
    }
    if name in kinds:
        found = committed(run, kinds[name])
    else:
        found = [run / "checkpoints" / name] if name in (run / "checkpoints").names() else []
    if not found:
        present = ", ".join((run / "checkpoints").names()) or "none"
        raise InputError(f"{run} has no checkpoint {name!r}; it has {present}")
    return found
