"""Turns what replay sends into batches on the learner's device."""

from collections.abc import Callable
from concurrent.futures import Executor
from itertools import starmap
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from common.config import Config
from common.messages import (
    FrameBlock,
    PriorityUpdate,
    Replay,
    SampleReply,
    SampleRequest,
    Samples,
    transition_dtype,
)
from common.spec import Spec
from learner.device import DeviceUploader, FrameMirror
from learner.update import Batch

GROUP_BYTES = 2**19  # of stacks in one pass of the target network, to keep it in a CPU's cache


class Fetch(NamedTuple):
    """What one call to replay has brought."""

    batches: list[Batch]
    """Empty while replay is still sending frames that the learner lacks."""
    decisions: int
    """The run's total so far."""
    from_new_server: bool


class BatchSource:
    """Gives the learner batches on its device, and prepares the next ones in the background.

    Exactly one call to replay is in flight, so memory stays flat however slow the learner is.
    """

    def __init__(
        self,
        config: Config,
        spec: Spec,
        replay: Replay,
        executor: Executor,
        next_q: Callable[[Tensor], Tensor],
    ) -> None:
        self._replay = replay
        self._executor = executor
        self._builder = BatchBuilder(config, spec, next_q)
        self._server: int | None = None
        self._frames_seen = 0
        self._keys = np.empty(0)
        self._priority_update: PriorityUpdate | None = None

    def blank_batch(self) -> Batch:
        """A batch of the right shapes to warm up with. Call it before `start`."""
        return self._builder.blank_batch()

    def start(self) -> None:
        self._call = self._executor.submit(self._fetch, SampleRequest(None, 0))

    @property
    def ready(self) -> bool:
        """Once this is true, nothing runs in the background until `take` is called."""
        return self._call.done()

    def take(self) -> Fetch:
        reply, batches = self._call.result()
        if batches is None:
            batches = self._builder.batches(reply)
        from_new_server = reply.incarnation != self._server
        if from_new_server:  # it numbers frames and transitions anew
            self._server, self._frames_seen, self._priority_update = reply.incarnation, 0, None
        if reply.blocks:
            self._frames_seen = reply.blocks[-1].end
        if reply.samples is not None:
            self._keys = reply.samples.keys
        request = SampleRequest(self._server, self._frames_seen, self._priority_update)
        self._call, self._priority_update = self._executor.submit(self._fetch, request), None
        return Fetch(batches, reply.decisions, from_new_server)

    def update_priorities(self, td_errors: np.ndarray) -> None:
        """Takes the errors of the last batches taken. They travel with the next call to replay."""
        self._priority_update = PriorityUpdate(self._keys, td_errors)

    def _fetch(self, request: SampleRequest) -> tuple[SampleReply, list[Batch] | None]:
        reply = self._replay.sample(request)
        return reply, self._builder.batches(reply) if self._builder.works_ahead else None


class BatchBuilder:
    def __init__(self, config: Config, spec: Spec, next_q: Callable[[Tensor], Tensor]) -> None:
        self._spec = spec
        self._config = config
        self._next_q = next_q
        self._uploader = DeviceUploader(config.learner.device)
        self._mirror = FrameMirror(config, spec, self._uploader)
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

    def batches(self, reply: SampleReply) -> list[Batch]:
        """On a GPU, keep them until their updates are done, or their memory will be reused."""
        with self._uploader.beside_updates():
            for block in reply.blocks:
                self.take_frames(block)
            return [] if reply.samples is None else self._assemble(reply.samples)

    def take_frames(self, block: FrameBlock) -> None:
        self._mirror.write(block.first, block.unpack(self._spec))

    def _assemble(self, samples: Samples) -> list[Batch]:
        transitions = samples.transitions.ravel()

        def column(values: np.ndarray, dtype: type) -> Tensor:
            return self._uploader.send(values.astype(dtype))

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
