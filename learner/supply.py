"""Turns a delivery from replay into batches. It runs beside the updates, on another core."""

from collections.abc import Callable
from itertools import starmap

import numpy as np
import torch
from torch import Tensor

from common.config import Config
from common.messages import Delivery, FrameBlock, Samples, transition_dtype
from common.spec import Spec
from learner.mirror import FrameMirror
from learner.update import Batch
from learner.uplink import Uplink

GROUP_BYTES = 2**19  # of stacks in one pass of the target network, to keep it in a CPU's cache


class Supply:
    def __init__(self, config: Config, spec: Spec, next_q: Callable[[Tensor], Tensor]) -> None:
        self._spec = spec
        self._config = config
        self._next_q = next_q
        self._uplink = Uplink(config.learner.device)
        self._mirror = FrameMirror(config, spec, self._uplink)
        self.works_ahead = config.learner.device != "mps"  # which only one thread may use
        # A thousand vectors make as many activations as that many bytes of pictures.
        rows = min(GROUP_BYTES // (spec.frame_bytes * config.env.stack), 1024)
        self._group = max(rows, config.learner.batch_size)

    def blank_batch(self) -> Batch:
        """For warming up with, before the first delivery."""
        shape = 1, self._config.learner.batch_size
        transitions = np.zeros(shape, transition_dtype(self._config.env.stack))
        self._mirror.write(0, np.zeros((1, *self._spec.shape), self._spec.dtype))
        return self._assemble(Samples(transitions, np.zeros(shape), np.zeros(shape)))[0]

    def batches(self, delivery: Delivery) -> list[Batch]:
        """On a GPU, keep them until their updates are done, or their memory will be reused."""
        with self._uplink.beside_updates():
            for block in delivery.blocks:
                self.take_frames(block)
            return [] if delivery.samples is None else self._assemble(delivery.samples)

    def take_frames(self, block: FrameBlock) -> None:
        self._mirror.write(block.first, block.unpack(self._spec))

    def _assemble(self, samples: Samples) -> list[Batch]:
        transitions = samples.transitions.ravel()

        def column(values: np.ndarray, dtype: type) -> Tensor:
            return self._uplink.send(values.astype(dtype))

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
        parts = (part.chunk(len(samples.transitions)) for part in everything)
        return [*starmap(Batch, zip(*parts, strict=True))]
