"""Moves data to the learner's device, and keeps a copy of replay's frames there.

With that copy, each frame is sent only once, and samples refer to frames by number.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from common.config import Config
from common.errors import InputError
from common.spec import Spec
from common.stacking import gather_stacks

DEVICE_MEMORY_SHARE = 0.6  # the rest is for the networks and their activations


def finish_queued_work(device: str) -> None:
    """Waits for this thread's GPU work, so that another stream may use the results."""
    if device == "cuda":
        torch.cuda.current_stream().synchronize()


class DeviceUploader:
    def __init__(self, device: str) -> None:
        self.device = device
        self._stream = torch.cuda.Stream() if device == "cuda" else None

    def send(self, array: np.ndarray) -> Tensor:
        if self.device == "cpu":
            return torch.from_numpy(array)
        if self.device != "cuda":
            return torch.tensor(array, device=self.device)
        # Only a copy from pinned memory overlaps other work. Torch holds it until it is sent.
        pinned = torch.empty(array.shape, dtype=getattr(torch, array.dtype.name), pin_memory=True)
        pinned.numpy()[...] = array
        return pinned.to("cuda", non_blocking=True)

    @contextmanager
    def beside_updates(self) -> Iterator[None]:
        """On a GPU, runs the enclosed work on a stream of its own, and waits for it on exit."""
        if self._stream is None:
            yield
            return
        with torch.cuda.stream(self._stream):
            yield
            finish_queued_work(self.device)


def frames_fit_on_device(config: Config, spec: Spec) -> bool:
    """Frames that would crowd the GPU stay in host memory, and are uploaded with each fetch."""
    if config.learner.device != "cuda":
        return False
    room, prepared = DEVICE_MEMORY_SHARE * torch.cuda.mem_get_info()[0], spec.prepared_bytes(config)
    if prepared > room:
        raise InputError(
            f"learner.prefetch or learner.batch_size: the batches need {prepared / 1e9:,.1f} GB "
            f"on the GPU, which has room for {room / 1e9:,.1f} GB"
        )
    return prepared + config.replay.capacity * spec.frame_bytes <= room


class FrameMirror:
    """A ring buffer with replay's capacity, so it holds every frame that a sample can name."""

    def __init__(self, config: Config, spec: Spec, uploader: DeviceUploader) -> None:
        self._uploader = uploader
        shape = config.replay.capacity, *spec.shape
        self._frames: Tensor | np.ndarray
        if frames_fit_on_device(config, spec):
            self._frames = torch.empty(
                shape, dtype=getattr(torch, spec.dtype), device=uploader.device
            )
        else:  # numpy asks for huge pages, which makes random reads much faster
            self._frames = np.empty(shape, spec.dtype)

    def write(self, first: int, frames: np.ndarray) -> None:
        start = first % len(self._frames)
        before_end, wrapped = np.split(frames, [len(self._frames) - start])
        for slot, part in ((start, before_end), (0, wrapped)):
            if isinstance(self._frames, np.ndarray):
                self._frames[slot : slot + len(part)] = part
            elif len(part):
                self._frames[slot : slot + len(part)] = self._uploader.send(part)

    def stacks(self, numbers: np.ndarray) -> Tensor:
        """Returns stacks on the learner's device, for frame numbers of shape (stacks, depth)."""
        slots = numbers % len(self._frames)
        if isinstance(self._frames, np.ndarray):
            return self._uploader.send(gather_stacks(self._frames, slots))
        picked = self._frames.index_select(0, self._uploader.send(slots.ravel()))
        return picked.unflatten(0, slots.shape).movedim(1, -1).contiguous()
