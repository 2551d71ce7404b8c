"""Fetches samples from replay, and builds them into batches on the learner's device."""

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
from common.scaling import FrameStatistics
from common.spec import Spec
from learner.device import DeviceUploader, FrameMirror
from learner.update import Batch

GROUP_BYTES = 2**19  # the stack bytes per target network pass, chosen to fit a CPU's cache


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
        self.statistics = self._builder.statistics
        """Statistics of all frames received, or None. Read them only while `ready`."""
        self._incarnation: int | None = None
        self._frames_seen = 0
        self._keys = np.empty(0)
        self._priority_update: PriorityUpdate | None = None

    def blank_batch(self) -> Batch:
        """Returns a batch of the right shapes to warm up with. Call it before `start`."""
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
        from_new_server = reply.incarnation != self._incarnation
        if from_new_server:  # a new server numbers its frames and transitions afresh
            self._incarnation = reply.incarnation
            self._frames_seen, self._priority_update = 0, None
        if reply.blocks:
            self._frames_seen = reply.blocks[-1].end
        if reply.samples is not None:
            self._keys = reply.samples.keys
        request = SampleRequest(self._incarnation, self._frames_seen, self._priority_update)
        self._call, self._priority_update = self._executor.submit(self._fetch, request), None
        return Fetch(batches, reply.decisions, from_new_server)

    def update_priorities(self, td_errors: np.ndarray) -> None:
        """Queues the TD errors of the latest batches to go with the next call to replay."""
        self._priority_update = PriorityUpdate(self._keys, td_errors)

    def _fetch(self, request: SampleRequest) -> tuple[SampleReply, list[Batch] | None]:
        reply = self._replay.sample(request)
        return reply, self._builder.batches(reply) if self._builder.works_ahead else None


class Fetch(NamedTuple):
    """The result of one call to replay."""

    batches: list[Batch]
    """The list is empty while replay is still sending frames that the learner lacks."""
    decisions: int
    """The run's total number of decisions so far."""
    from_new_server: bool


class BatchBuilder:
    """Turns a sample reply into batches, and adds the target network's Q-values."""

    def __init__(self, config: Config, spec: Spec, next_q: Callable[[Tensor], Tensor]) -> None:
        self._spec = spec
        self._config = config
        self._next_q = next_q
        self._uploader = DeviceUploader(config.learner.device)
        self._mirror = FrameMirror(config, spec, self._uploader)
        self.statistics = FrameStatistics(spec) if config.env.scale_by == "seen" else None
        self.works_ahead = config.learner.device != "mps"  # only one thread may use MPS
        # Vectors are small but their activations are not, so a pass has at most 1024 rows.
        rows = min(GROUP_BYTES // (spec.frame_bytes * config.env.stack), 1024)
        self._rows_per_pass = max(rows, config.learner.batch_size)

    def blank_batch(self) -> Batch:
        shape = 1, self._config.learner.batch_size
        transitions = np.zeros(shape, transition_dtype(self._config.env.stack))
        self._mirror.write(0, np.zeros((1, *self._spec.shape), self._spec.dtype))
        return self._assemble(Samples(transitions, np.zeros(shape), np.zeros(shape)))[0]

    def batches(self, reply: SampleReply) -> list[Batch]:
        """On a GPU, keep the batches until their updates finish, or their memory is reused."""
        with self._uploader.beside_updates():
            for block in reply.blocks:
                self.take_frames(block)
            return [] if reply.samples is None else self._assemble(reply.samples)

    def take_frames(self, block: FrameBlock) -> None:
        self._mirror.write(block.first, frames := block.unpack(self._spec))
        if self.statistics is not None:
            self.statistics.add(frames)

    def _assemble(self, samples: Samples) -> list[Batch]:
        transitions = samples.transitions.ravel()

        def column(values: np.ndarray, dtype: type) -> Tensor:
            return self._uploader.send(values.astype(dtype))

        next_observations = self._mirror.stacks(transitions["next_observation"])
        combined = Batch(
            observation=self._mirror.stacks(transitions["observation"]),
            action=column(transitions["action"], np.int64),
            reward=column(transitions["reward"], np.float32),
            discount=column(transitions["discount"], np.float32),
            next_observation=next_observations,
            next_q=torch.cat([*map(self._next_q, next_observations.split(self._rows_per_pass))]),
            next_action=column(transitions["next_action"], np.int64),
            importance=column(samples.importance.ravel(), np.float32),
        )
        parts = (part.chunk(len(samples.transitions)) for part in combined)
        return [*starmap(Batch, zip(*parts, strict=True))]
