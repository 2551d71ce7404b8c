"""Writes, finds and validates checkpoints: folders of tensors and data, committed by a manifest."""

import io
import logging
import re
import warnings
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Annotated, Any, Literal, NamedTuple, Self

import torch
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator
from torch import Size, Tensor

from common import settings
from common.errors import InputError
from common.formats import FORMAT, Checksum, Versioned
from common.messages import Counts
from common.metrics import StoredMetric
from common.spec import Spec
from common.storage import Folder

MANIFEST, AGENT, LEARNER = "manifest.json", "agent.pt", "learner.pt"

Kind = Literal["periodic", "final", "best"]
Counter = Annotated[int, Field(strict=True, ge=0, lt=2**63)]
RESUMABLE: tuple[Kind, ...] = ("periodic", "final")


log = logging.getLogger("flapx")


class Checkpoint:
    """Reads one checkpoint, and raises `Damaged` if a file in it is missing or invalid."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        try:
            self.manifest = Manifest.parse(folder.read(MANIFEST), folder)
        except (FileNotFoundError, ValidationError) as error:
            raise self._damaged(f"{MANIFEST} is missing or unreadable") from error

    def read(self, name: str) -> bytes:
        try:
            data = self.folder.read(name)
        except FileNotFoundError as error:
            raise self._damaged(f"{name} is missing") from error
        if Checksum.of(data) != self.manifest.files.get(name):
            raise self._damaged(f"{name} does not match its checksum")
        return data

    def load(self, name: str) -> dict[str, Any]:
        data = io.BytesIO(self.read(name))
        try:
            with warnings.catch_warnings(action="ignore"):  # a foreign pickle's protocol may warn
                loaded = torch.load(data, map_location="cpu", weights_only=True)
        except MemoryError:
            raise
        except Exception as error:  # bad bytes make the unpickler raise almost any exception
            raise self._damaged(f"{name} is not tensors and plain data") from error
        try:
            CONTENTS[name].model_validate(loaded)
        except ValidationError as error:
            problem = error.errors()[0]
            cause = ": ".join([*map(str, problem["loc"][:1]), problem["msg"].lower()])
            raise self._damaged(f"{name} is not as flapx writes it ({cause})") from error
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


def encode(tensors_and_data: dict[str, Any]) -> bytes:
    buffer = io.BytesIO()
    torch.save({"format": FORMAT} | tensors_and_data, buffer)
    return buffer.getvalue()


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


# These models validate the .pt files, since a checksum shows only that a file is unchanged.


def _without_nan(tensor: Tensor) -> Tensor:
    if tensor.isnan().any():
        raise ValueError("it holds NaN")
    return tensor


Tensors = dict[str, Annotated[Tensor, AfterValidator(_without_nan)]]


class Contents(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True, defer_build=True)

    format: int = Field(le=FORMAT)


class AgentContents(Contents):
    config: dict[str, Any]
    spec: Spec
    weights: Tensors


class LearnerContents(Contents):
    updates: Counter
    samples: Counter
    target_syncs: Counter
    online: Tensors
    target: Tensors
    averaged: Tensors
    optimizer: dict[str, dict[Counter, Tensors]]
    statistics: Tensors = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check(self) -> Self:
        online, *copies = (
            {name: tensor.shape for name, tensor in network.items()}
            for network in (self.online, self.target, self.averaged)
        )
        if any(copy != online for copy in copies):
            raise ValueError("its networks differ")
        # A fused optimiser does not check bounds. The search skips buffers between parameters.
        remaining = iter(online.values())
        if "state" not in self.optimizer or not all(
            any(_fits(state, shape) for shape in remaining)
            for _, state in sorted(self.optimizer["state"].items())
            if state
        ):
            raise ValueError("its optimiser does not fit its network")
        return self


def _fits(state: dict[str, Tensor], weights: Size) -> bool:
    if "mean" in state and "mean_square" in state:  # SOAP views the weights in a shape of its own.
        shape = state["mean"].shape
        return shape == state["mean_square"].shape and shape.numel() == weights.numel()
    return {tensor.shape for name, tensor in state.items() if name != "step"} == {weights}


CONTENTS: dict[str, type[Contents]] = {AGENT: AgentContents, LEARNER: LearnerContents}
