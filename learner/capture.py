"""Captures the update as a CUDA graph or a CPU trace, which runs without Python's overhead.

The update must not read a tensor's value, and whatever varies between updates must be a tensor.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from learner.update import Batch, QLearning, Result

Update = Callable[[Batch], Result]
WARM_UP_UPDATES = 3  # these let the optimiser create its state and cuDNN pick its kernels


def captured(rule: QLearning, example: Batch) -> Update:
    """Returns a faster `rule.update`. Afterwards, the rule's tensors may change only in place."""
    device = example.reward.device
    (group,) = rule.optimizer.param_groups
    if device.type == "mps":
        return rule.update
    group["lr"] = torch.tensor(group["lr"], device=device)
    with _undone(rule):
        return (_as_trace if device.type == "cpu" else _as_cuda_graph)(rule, example)


def _as_cuda_graph(rule: QLearning, inputs: Batch) -> Update:
    """A graph works on fixed addresses, so each batch is copied in, and each result out."""
    rule.optimizer.param_groups[0]["capturable"] = True
    for state in rule.optimizer.state.values():
        state.update({name: value.cuda() for name, value in state.items()})
    torch.backends.cudnn.benchmark = True
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*capturable=True")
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
    from torch.fx.experimental.proxy_tensor import make_fx

    rule.update(example)
    trace = make_fx(lambda *parts: tuple(rule.update(Batch(*parts))))(*example)
    for node in reversed(trace.graph.nodes):
        if node.target is torch.ops.aten.detach.default:
            node.replace_all_uses_with(node.args[0])
        elif "profiler" not in str(node.target):
            continue
        trace.graph.erase_node(node)
    trace.graph.eliminate_dead_code()
    trace.recompile()

    @torch.inference_mode()
    def update(batch: Batch) -> Result:
        return Result(*trace.forward(*batch))

    return update


@contextmanager
def _undone(rule: QLearning) -> Iterator[None]:
    """Undoes the updates made inside, and zeroes any optimiser state that they created."""

    def tensors() -> list[Tensor]:
        states = rule.optimizer.state.values()
        return [*rule.online.parameters(), *(value for one in states for value in one.values())]

    before = [tensor.detach().clone() for tensor in tensors()]
    yield
    with torch.no_grad():
        for number, tensor in enumerate(tensors()):
            tensor.copy_(before[number]) if number < len(before) else tensor.zero_()
