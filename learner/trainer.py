"""The learner's loop: take a delivery, update on each batch, send back errors and weights."""

from concurrent.futures import Executor
from typing import Any

import numpy as np
import torch

from common.config import Config
from common.errors import Diverged
from common.messages import Feedback, Weights
from common.networks import QNetwork
from common.protocols import Replay, WeightBoard
from common.reports import LEARNER_COUNTERS, LearnerReport
from common.spec import Spec
from learner.prefetch import Prefetcher
from learner.publishing import Publisher
from learner.recording import recorded
from learner.supply import Supply
from learner.update import Batch, QLearning
from learner.uplink import finish_queued_work

HUGE = 1e6  # a network's inputs and targets should be near 1


class Trainer:
    def __init__(
        self,
        config: Config,
        spec: Spec,
        incarnation: int,
        replay: Replay,
        board: WeightBoard,
        executor: Executor,
        state: dict[str, Any] | None = None,
        decisions: int = 0,
    ) -> None:
        self._config = config.learner
        device = config.learner.device
        torch.manual_seed(config.seed)
        self.rule = QLearning(config.learner, spec, QNetwork(config, spec, device))
        self._publisher = Publisher(config.learner, self.rule.online, board, executor, incarnation)
        self._unreported: list[tuple[float, float]] = []
        self._decisions = decisions
        self.updates = self.samples = self.target_syncs = 0
        if state is not None:
            self._restore(state)
        self._synced_at = max(0, self.updates - self._config.prefetch)  # one may have been due
        supply = Supply(config, spec, self.rule.next_q)
        blank = supply.blank_batch()
        self._update = recorded(self.rule, blank) if config.records_update else self.rule.update
        finish_queued_work(device)
        self._prefetcher = Prefetcher(replay, supply, executor)

    @property
    def lr(self) -> float:
        half_life = self._config.lr_half_life
        decay = 0.5 ** (self.updates / half_life) if half_life else 1.0
        return self._config.lr * max(decay, self._config.lr_floor)

    def step(self) -> bool:
        self._publisher.publish_if_due(self.updates, self._decisions)
        if not self._prefetcher.ready:
            return False
        self._sync_target_if_due()  # now, while the prefetcher is not using it
        server = self._prefetcher.incarnation
        delivery, batches = self._prefetcher.take()
        self._decisions = delivery.decisions
        if delivery.incarnation != server:  # the board lives and dies with the replay server
            self._publisher.board_was_cleared()
        if delivery.samples is not None:
            self._learn(batches, delivery.samples.keys)
        return True

    def _sync_target_if_due(self) -> None:
        every = self._config.target_sync
        if self.updates // every > self._synced_at // every:
            self.rule.sync_target()
            finish_queued_work(self._config.device)
            self._synced_at = self.updates
            self.target_syncs += 1

    def _learn(self, batches: list[Batch], keys: np.ndarray) -> None:
        self.rule.set_lr(self.lr)
        results = [self._update(batch) for batch in batches]
        self.updates += len(batches)
        self.samples += keys.size

        # The host waits for the device here, once for the whole delivery.
        loss, q, errors = (
            torch.stack(column).cpu().numpy() for column in zip(*results, strict=True)
        )
        self._require_finite(loss, batches)
        self._prefetcher.give(Feedback(keys, errors))
        self._publisher.blend(len(results), self.updates)
        self._unreported.append((float(loss.mean()), float(q.mean())))

    def _require_finite(self, losses: np.ndarray, batches: list[Batch]) -> None:
        """Checked before the weights can reach an actor or a checkpoint."""
        sums = torch.stack([weights.detach().sum() for weights in self.rule.online.parameters()])
        if not (np.isfinite(losses).all() and sums.isfinite().all()):
            raise Diverged(
                f"training diverged by update {self.updates:,}: the loss or the weights are "
                f"no longer finite; {_likely_cause(batches)}"
            )

    def report(self) -> LearnerReport:
        loss, q = np.mean(self._unreported, axis=0).tolist() if self._unreported else (None, None)
        self._unreported.clear()
        return LearnerReport(self.updates, self.samples, self.target_syncs, self.lr, loss, q)

    def weights(self) -> Weights:
        return self._publisher.weights(self.updates, self._decisions)

    def state(self) -> dict[str, Any]:
        """A copy of all that a resume needs, as CPU tensors and plain data."""
        self._require_finite(np.zeros(1), [])
        counters = {name: getattr(self, name) for name in LEARNER_COUNTERS}
        networks = {name: network.state_dict() for name, network in self._networks().items()}
        moments = {"state": self.rule.optimizer.state_dict()["state"]}
        return _on_cpu(counters | networks | {"optimizer": moments})

    def _restore(self, state: dict[str, Any]) -> None:
        for name in LEARNER_COUNTERS:
            setattr(self, name, state[name])
        for name, network in self._networks().items():
            network.load_state_dict(state[name])
        # Its options are those for this device, which need not be the one that it was saved from.
        optimizer, moments = self.rule.optimizer, _on_cpu(state["optimizer"]["state"])
        optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})

    def _networks(self) -> dict[str, QNetwork]:
        return {
            "online": self.rule.online,
            "target": self.rule.target,
            "averaged": self._publisher.averaged,
        }


def _likely_cause(batches: list[Batch]) -> str:
    def largest(*fields: str) -> float:
        parts = (getattr(batch, field) for batch in batches for field in fields)
        return max((float(part.float().abs().max()) for part in parts), default=0)

    if (size := largest("observation", "next_observation")) > HUGE:
        return f"the environment gave observations as large as {size:.3g}, so scale them down"
    if (size := largest("reward")) > HUGE:
        return f"rewards were as large as {size:.3g}, so lower reward.game or set reward.clip"
    return "try a lower learner.lr"


def _on_cpu(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _on_cpu(item) for key, item in value.items()}
    return value.to("cpu", copy=True) if isinstance(value, torch.Tensor) else value
