"""The way from host memory to the learner's device."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor


def finish_queued_work(device: str) -> None:
    """Waits for what this thread has asked of a GPU, so that another stream may use the results."""
    if device == "cuda":
        torch.cuda.current_stream().synchronize()


class Uplink:
    def __init__(self, device: str) -> None:
        self.device = device
        self._stream = torch.cuda.Stream() if device == "cuda" else None

    def send(self, array: np.ndarray) -> Tensor:
        if self.device == "cpu":
            return torch.from_numpy(array)
        if self.device != "cuda":
            return torch.tensor(array, device=self.device)
        # Only a copy from pinned memory runs beside other work. Torch keeps it until it is sent.
        pinned = torch.empty(array.shape, dtype=getattr(torch, array.dtype.name), pin_memory=True)
        pinned.numpy()[...] = array
        return pinned.to("cuda", non_blocking=True)

    @contextmanager
    def beside_updates(self) -> Iterator[None]:
        """On a GPU, the work inside has a stream of its own, and is done at the end."""
        if self._stream is None:
            yield
            return
        with torch.cuda.stream(self._stream):
            yield
            finish_queued_work(self.device)
