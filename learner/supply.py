"""Turns a delivery from replay into batches. It runs beside the updates, on another core."""

from collections.abc import Callable
from itertools import starmap

import numpy as np
import torch
from torch import Tensor

from common.config import Config
from common.messages import Delivery, Samples
from common.spec import Spec
from learner.mirror import FrameMirror
from learner.update import Batch

GROUP_BYTES = 2**19  # of stacks in one pass of the target network, to keep it in a CPU's cache


class Supply:
    def __init__(self, config: Config, spec: Spec, next_q: Callable[[Tensor], Tensor]) -> None:
        self._spec = spec
        self._device = config.learner.device
        self._next_q = next_q
        self._mirror = FrameMirror(config, spec)
        # A thousand vectors make as many activations as that many bytes of pictures.
        rows = min(GROUP_BYTES // (spec.frame_bytes * config.env.stack), 1024)
        self._group = max(rows, config.learner.batch_size)
        # Loads the compiled code now, and not while the first actors wait.
        self._mirror.stacks(np.zeros((1, config.env.stack), np.int64))

    def batches(self, delivery: Delivery) -> list[Batch]:
        for block in delivery.blocks:
            self._mirror.write(block.first, block.unpack(self._spec))
        return [] if delivery.samples is None else self._assemble(delivery.samples)

    def _assemble(self, samples: Samples) -> list[Batch]:
        transitions = samples.transitions.ravel()

        def column(values: np.ndarray, dtype: type) -> Tensor:
            return torch.from_numpy(values.astype(dtype)).to(self._device)

        next_observations = self._mirror.stacks(transitions["next_observation"])
        everything = Batch(
            observation=self._mirror.stacks(transitions["observation"]),
            action=column(transitions["action"], np.int64),
            reward=column(transitions["reward"], np.float32),
            discount=column(transitions["discount"], np.float32),
            next_observation=next_observations,
            next_q=torch.cat([*map(self._next_q, next_observations.split(self._group))]),
            next_action=column(transitions["next_action"], np.int64),
            importance=column(samples.importance.ravel(), np.float32),
        )
        batch_size = samples.transitions.shape[1]
        return [*starmap(Batch, zip(*(part.split(batch_size) for part in everything), strict=True))]
