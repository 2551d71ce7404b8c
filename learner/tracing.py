"""Does on the CPU what a CUDA graph does on a GPU: repeats operations on the same memory.

A repeat needs no autograd, allocates nothing and skips every view, which halves a small update.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

aten = torch.ops.aten
Step = Callable[[], object]

NO_WORK = {aten._unsafe_view, aten.empty, aten.empty_like, aten.new_empty, aten.new_empty_strided}
COPIES = {aten._to_copy, aten.clone}
FILLS = {aten.zeros: 0, aten.zeros_like: 0, aten.new_zeros: 0, aten.ones_like: 1}


class Trace(TorchDispatchMode):
    """Notes the operations that run inside it, those of a backward pass too."""

    def __init__(self) -> None:
        super().__init__()
        self._steps: list[Step] = []

    def replay(self) -> None:
        for step in self._steps:
            step()

    def __torch_dispatch__(
        self, operation: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = operation(*args, **kwargs or {})
        is_view = operation.is_view or torch.Tag.inplace_view in operation.tags
        if not (is_view or operation.overloadpacket in NO_WORK):
            # An alias keeps the memory and the present shape, whatever becomes of the tensor.
            aliases = tree_map_only(Tensor, Tensor.detach, (args, kwargs or {}, result))
            self._steps.append(_step(operation, *aliases))
        return result

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or else the first operation would import torch's compiler, for seconds


def _step(operation: Any, args: tuple, kwargs: dict[str, Any], result: Any) -> Step:
    """Returns a call that does the operation again, into the memory of its first result."""
    family = operation.overloadpacket
    if operation._schema.is_mutable:
        return partial(operation.op, *args, **kwargs)
    if family in COPIES:
        return partial(result.copy_, args[0])
    if family in FILLS:
        return partial(result.fill_, FILLS[family])
    if isinstance(result, Tensor):
        for other in (getattr(family, name) for name in family.overloads()):
            outputs = [each.name for each in other._schema.arguments if each.is_out]
            if len(outputs) == 1 and _inputs(other) == _inputs(operation):
                return partial(other.op, *args, **kwargs, **{outputs[0]: result})

    def compute_and_copy() -> None:
        new = operation(*args, **kwargs)
        pairs = [(result, new)] if isinstance(result, Tensor) else zip(result, new, strict=True)
        for fixed, values in pairs:
            if fixed is not None:
                fixed.copy_(values)

    return compute_and_copy


def _inputs(operation: Any) -> list[tuple[str, str]]:
    return [(each.name, str(each.type)) for each in operation._schema.arguments if not each.is_out]
