"""What a checkpoint's .pt files must hold. A checksum shows only that a file is as written."""

from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator
from torch import Tensor

from common.formats import FORMAT
from common.spec import Spec


def _without_nan(tensor: Tensor) -> Tensor:
    if tensor.isnan().any():
        raise ValueError("it holds NaN")
    return tensor


Counter = Annotated[int, Field(strict=True, ge=0, lt=2**63)]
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

    @model_validator(mode="after")
    def _check(self) -> Self:
        online, *copies = (
            {name: tensor.shape for name, tensor in network.items()}
            for network in (self.online, self.target, self.averaged)
        )
        if any(copy != online for copy in copies):
            raise ValueError("its networks differ")
        # A fused optimiser does not check its bounds. Buffers lie between the parameters.
        remaining: Iterator[object] = iter(online.values())
        if "state" not in self.optimizer or not all(
            _moments_shape(state) in remaining
            for _, state in sorted(self.optimizer["state"].items())
            if state
        ):
            raise ValueError("its optimiser does not fit its network")
        return self


def _moments_shape(state: dict[str, Tensor]) -> tuple[int, ...] | None:
    shapes = {tensor.shape for name, tensor in state.items() if name != "step"}
    return shapes.pop() if len(shapes) == 1 else None
