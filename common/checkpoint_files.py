"""Encodes, decodes and validates the files of a checkpoint that hold tensors."""

import io
import warnings
from dataclasses import asdict
from typing import Annotated, Any, Self

import torch
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator
from torch import Size, Tensor

from common import settings
from common.config import Config
from common.formats import FORMAT, Counter
from common.spec import Spec


def encode(tensors_and_data: dict[str, Any]) -> bytes:
    buffer = io.BytesIO()
    torch.save({"format": FORMAT} | tensors_and_data, buffer)
    return buffer.getvalue()


def encode_agent(config: Config, spec: Spec, weights: dict[str, Any]) -> bytes:
    """The weights are arrays, or tensors on the CPU."""
    tensors = {name: torch.asarray(values, copy=True) for name, values in weights.items()}
    return encode({"config": settings.as_layer(config), "spec": asdict(spec), "weights": tensors})


def decode(data: bytes, contents: type[Contents]) -> dict[str, Any]:
    """Raises a ValueError whose text goes on from the file's name."""
    try:
        with warnings.catch_warnings(action="ignore"):  # a foreign pickle's protocol may warn
            loaded = torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
    except MemoryError:
        raise
    except Exception as error:  # bad bytes make the unpickler raise almost any exception
        raise ValueError("is not tensors and plain data") from error
    try:
        contents.model_validate(loaded)
    except ValidationError as error:
        problem = error.errors()[0]
        cause = ": ".join([*map(str, problem["loc"][:1]), problem["msg"].lower()])
        raise ValueError(f"is not as flapx writes it ({cause})") from error
    return loaded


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
