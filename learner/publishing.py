"""Broadcasts the weights that actors play with: a moving average of the learned ones."""

import copy
from concurrent.futures import Executor, Future

import torch

from common.config import LearnerConfig
from common.messages import Weights, WeightsId
from common.networks import QNetwork
from common.protocols import WeightBoard


class Publisher:
    def __init__(
        self,
        config: LearnerConfig,
        online: QNetwork,
        board: WeightBoard,
        executor: Executor,
        incarnation: int,
    ) -> None:
        self._config = config
        self._online = online
        self._board = board
        self._executor = executor
        self._incarnation = incarnation
        self._call: Future[None] | None = None
        self._published: int | None = None
        self.averaged = copy.deepcopy(online).requires_grad_(False)

    @torch.no_grad()
    def blend(self, new_updates: int, updates: int) -> None:
        # Early on the window is shorter, or the random first weights would linger.
        window = min(self._config.average_updates, max(1, updates / 10))
        share = 1 - (1 - 1 / window) ** new_updates
        for mean, latest in zip(self.averaged.parameters(), self._online.parameters(), strict=True):
            mean.lerp_(latest, share)

    def weights(self, updates: int, decisions: int) -> Weights:
        return Weights(
            WeightsId(self._incarnation, updates), decisions, self.averaged.export_arrays()
        )

    def publish_if_due(self, updates: int, decisions: int) -> None:
        if self._published is not None and updates - self._published < self._config.publish_every:
            return
        if self._call is not None:
            if not self._call.done():  # better late than queued up
                return
            self._call.result()
        self._published = updates
        self._call = self._executor.submit(self._board.publish, self.weights(updates, decisions))

    def board_was_cleared(self) -> None:
        self._published = None
