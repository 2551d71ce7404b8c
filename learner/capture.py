"""Captures the update as a CUDA graph or a CPU trace, which runs without Python's overhead.

The update must not read a tensor's value, and whatever varies between updates must be a tensor.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from operator import getitem
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.utils._python_dispatch import TorchDispatchMode

from learner.update import Batch, QLearning, Result

Update = Callable[[Batch], Result]
WARM_UP_UPDATES = 3  # these let cuDNN pick its kernels


def captured(rule: QLearning, example: Batch) -> Update:
    """Returns a faster `rule.update`. Afterwards, the rule's tensors may change only in place."""
    device = example.reward.device
    if device.type == "mps":
        return rule.update
    rule.optimizer.lr = torch.tensor(rule.optimizer.lr, device=device)
    with _undone(rule):
        return (_as_trace if device.type == "cpu" else _as_cuda_graph)(rule, example)


def _as_cuda_graph(rule: QLearning, inputs: Batch) -> Update:
    """A graph works on fixed addresses, so each batch is copied in, and each result out."""
    torch.backends.cudnn.benchmark = True
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(WARM_UP_UPDATES):
            rule.update(inputs)
    with torch.cuda.graph(graph, stream=stream):
        outputs = rule.update(inputs)

    def update(batch: Batch) -> Result:
        for fixed, new in zip(inputs, batch, strict=True):
            fixed.copy_(new)
        graph.replay()
        return Result(*(output.clone() for output in outputs))

    return update


def _as_trace(rule: QLearning, example: Batch) -> Update:
    with Tracer(example) as tracer:
        result = rule.update(example)
    trace = tracer.as_function(result)

    @torch.inference_mode()
    def update(batch: Batch) -> Result:
        return Result(*trace(*batch))

    return update


class Tracer(TorchDispatchMode):
    """Notes each operation, those of the backward pass too, in a graph.

    torch's `make_fx` does the same, but first imports its compiler, which takes seconds.
    """

    def __init__(self, inputs: Sequence[Tensor]) -> None:
        super().__init__()
        self._graph, self._constants = fx.Graph(), nn.Module()
        # Tensors hash by identity, and keeping them stops a new one from taking an old address.
        self._nodes = {each: self._graph.placeholder(f"input_{n}") for n, each in enumerate(inputs)}

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or else the first operation would import the compiler

    def __torch_dispatch__(
        self, operation: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        nodes, named = fx.node.map_aggregate((args, kwargs or {}), self._node_of)
        result = operation(*args, **kwargs or {})
        if operation is torch.ops.aten.detach.default:
            self._nodes[result] = nodes[0]
            return result
        node = self._graph.call_function(operation, tuple(nodes), dict(named))
        if isinstance(result, Tensor):
            self._nodes[result] = node
        elif result is not None:
            for number, part in enumerate(result):
                self._nodes[part] = self._graph.call_function(getitem, (node, number))
        return result

    def as_function(self, outputs: Sequence[Tensor]) -> Callable[..., tuple[Tensor, ...]]:
        self._graph.output(tuple(map(self._node_of, outputs)))
        self._graph.eliminate_dead_code()
        return fx.GraphModule(self._constants, self._graph).forward

    def _node_of(self, value: Any) -> Any:
        """A tensor from outside, such as a weight, is used again at every call."""
        if isinstance(value, Tensor) and value not in self._nodes:
            name = f"constant_{len(self._nodes)}"
            setattr(self._constants, name, value)
            self._nodes[value] = self._graph.get_attr(name)
        return self._nodes[value] if isinstance(value, Tensor) else value


@contextmanager
def _undone(rule: QLearning) -> Iterator[None]:
    """Undoes the updates made inside."""
    states = rule.optimizer.state
    tensors = [*states, *(value for state in states.values() for value in state.values())]
    before = [tensor.detach().clone() for tensor in tensors]
    yield
    with torch.no_grad():
        for tensor, earlier in zip(tensors, before, strict=True):
            tensor.copy_(earlier)
