"""Captures the update as a CUDA graph or a CPU trace, which runs without Python's overhead.

The update must not read a tensor's value, and whatever varies between updates must be a tensor.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

from learner.tracing import Trace
from learner.update import Batch, QLearning, Result

Update = Callable[[Batch], Result]
WARM_UP_UPDATES = 3  # these let cuDNN pick its kernels


def captured(rule: QLearning, inputs: Batch) -> Update:
    """Returns a faster `rule.update`. Afterwards, the rule's tensors may change only in place."""
    device = inputs.reward.device
    if device.type == "mps":
        return rule.update
    rule.optimizer.lr = torch.tensor(rule.optimizer.lr, device=device)
    with _undone(rule):
        replay, outputs = (_as_trace if device.type == "cpu" else _as_cuda_graph)(rule, inputs)

    @torch.inference_mode()
    def update(batch: Batch) -> Result:
        """Both kinds work on fixed addresses, so each batch is copied in, and each result out."""
        for fixed, new in zip(inputs, batch, strict=True):
            fixed.copy_(new)
        replay()
        return Result(*(output.clone() for output in outputs))

    return update


def _as_cuda_graph(rule: QLearning, inputs: Batch) -> tuple[Callable[[], None], Result]:
    torch.backends.cudnn.benchmark = True
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(WARM_UP_UPDATES):
            rule.update(inputs)
    with torch.cuda.graph(graph, stream=stream):
        outputs = rule.update(inputs)
    return graph.replay, outputs


def _as_trace(rule: QLearning, inputs: Batch) -> tuple[Callable[[], None], Result]:
    with Trace() as trace:
        outputs = rule.update(inputs)
    return trace.replay, outputs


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
