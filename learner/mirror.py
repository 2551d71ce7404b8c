"""The learner's copy of replay's frames. A frame crosses the wire once; samples only name it."""

import numpy as np
import torch
from torch import Tensor

from common.config import Config
from common.spec import Spec
from common.stacking import gather_stacks

DEVICE_MEMORY_SHARE = 0.6  # the rest is for the networks and their activations


def mirror_device(device: str, needed_bytes: int) -> str:
    """Frames that would crowd the GPU stay in host memory, and go up batch by batch."""
    if device == "cuda" and needed_bytes <= DEVICE_MEMORY_SHARE * torch.cuda.mem_get_info()[0]:
        return device
    return "cpu"


def gather_with_torch(frames: Tensor, slots: Tensor) -> Tensor:
    return frames[slots].movedim(1, -1).contiguous()


class FrameMirror:
    """A ring as long as replay, so it holds every frame that replay can name."""

    def __init__(self, config: Config, spec: Spec) -> None:
        capacity, device = config.replay.capacity, config.learner.device
        self._device = device
        self._frames = torch.empty(
            (capacity, *spec.shape),
            dtype=getattr(torch, spec.dtype),
            device=mirror_device(device, capacity * spec.frame_bytes + spec.prepared_bytes(config)),
        )

    def write(self, first: int, frames: np.ndarray) -> None:
        start = first % len(self._frames)
        before_end, wrapped = np.split(frames, [len(self._frames) - start])
        for slot, part in ((start, before_end), (0, wrapped)):
            target = self._frames[slot : slot + len(part)]
            if target.is_cpu:
                target.numpy()[:] = part
            else:
                target.copy_(torch.tensor(part))

    def stacks(self, numbers: np.ndarray) -> Tensor:
        """From frame numbers of shape (stacks, depth), on the learner's device."""
        slots = numbers % len(self._frames)
        if self._frames.is_cpu:
            return torch.from_numpy(gather_stacks(self._frames.numpy(), slots)).to(self._device)
        return gather_with_torch(self._frames, torch.from_numpy(slots).to(self._device))
