"""The learner's loop, which updates on batches, returns priorities and publishes weights."""

import copy
from collections.abc import Sequence
from concurrent.futures import Executor, Future
from functools import partial
from math import isqrt
from typing import Any

import numpy as np
import torch

from common.checkpoint_files import encode, encode_agent
from common.config import Config, LearnerConfig
from common.errors import Diverged
from common.messages import Replay, Weights, WeightsId, WeightStore
from common.networks import QNetwork
from common.reports import LEARNER_COUNTERS, LearnerReport, SavedLearner
from common.scaling import InputScaler
from common.spec import Spec
from learner.batches import BatchSource
from learner.capture import captured
from learner.device import finish_queued_work
from learner.soap import Soap
from learner.update import Batch, QLearning

BASES_PACE = 4  # SOAP renews its bases every 32 updates at update 1,000, and every 100 at 10,000
HUGE = 1e6  # inputs or rewards above this are named as the likely cause of divergence


class Learner:
    def __init__(
        self,
        config: Config,
        spec: Spec,
        incarnation: int,
        replay: Replay,
        weight_store: WeightStore,
        executor: Executor,
        state: dict[str, Any] | None = None,
        decisions: int = 0,
    ) -> None:
        self._config = config.learner
        self._encode_agent = partial(encode_agent, config, spec)
        device = config.learner.device
        torch.manual_seed(config.seed)
        self.rule = QLearning(config.learner, spec, QNetwork(config, spec, device))
        self._publisher = Publisher(
            config.learner, self.rule.online, weight_store, executor, incarnation
        )
        self._unreported: list[tuple[float, float]] = []
        self._decisions = decisions
        self.updates = self.samples = self.target_syncs = 0
        self._source = BatchSource(config, spec, replay, executor, self.rule.next_q)
        self._scalers = [
            each
            for net in self._networks().values()
            for each in net.modules()
            if isinstance(each, InputScaler)
        ]
        self._statistics: dict[str, torch.Tensor] = {}
        """A copy for checkpoints, since the batch source changes its own in the background."""
        if state is not None:
            self._restore(state)
        self._synced_at = max(0, self.updates - self._config.prefetch)  # a sync may have been due
        blank = self._source.blank_batch()
        self._update = captured(self.rule, blank) if config.captures_update else self.rule.update
        finish_queued_work(device)
        self._source.start()

    @property
    def lr(self) -> float:
        half_life = self._config.lr_half_life
        decay = 0.5 ** (self.updates / half_life) if half_life else 1.0
        risen = min(1, self.updates / warm_up) if (warm_up := self._config.lr_warm_up) else 1
        return self._config.lr * risen * max(decay, self._config.lr_floor)

    def step(self) -> bool:
        self._publisher.publish_if_due(self.updates, self._decisions)
        if not self._source.ready:
            return False
        self._sync_target_if_due()  # the batch source is not using the target network here
        self._rescale_inputs()
        batches, self._decisions, from_new_server = self._source.take()
        if from_new_server:  # the published weights were lost with the old replay server
            self._publisher.publish_again()
        if batches:
            self._learn(batches)
        return True

    def _sync_target_if_due(self) -> None:
        every = self._config.target_sync
        if self.updates // every > self._synced_at // every:
            self.rule.sync_target()
            finish_queued_work(self._config.device)
            self._synced_at = self.updates
            self.target_syncs += 1

    def _rescale_inputs(self) -> None:
        if (statistics := self._source.statistics) is not None:
            statistics.write_to(self._scalers)
            finish_queued_work(self._config.device)
            self._statistics = statistics.state_dict()

    def _learn(self, batches: list[Batch]) -> None:
        self.rule.set_lr(self.lr)
        results = [self._update(batch) for batch in batches]
        self.updates += len(batches)
        self.samples += len(batches) * self._config.batch_size

        # The host waits for the device here, once for the whole fetch.
        loss, q, errors = (
            torch.stack(column).cpu().numpy() for column in zip(*results, strict=True)
        )
        self._require_finite(np.isfinite(loss).all(), batches)
        self._source.update_priorities(errors)
        self._update_bases_if_due(len(batches))
        self._publisher.blend(len(results), self.updates)
        self._unreported.append((float(loss.mean()), float(q.mean())))

    def _update_bases_if_due(self, new_updates: int) -> None:
        """Gradients change ever more slowly, so SOAP's bases are renewed ever less often."""
        before, now = (isqrt(BASES_PACE * n) for n in (self.updates - new_updates, self.updates))
        if isinstance(self.rule.optimizer, Soap) and now > before:
            self.rule.optimizer.update_bases()

    def _require_finite(self, loss_is_finite: object = True, batches: Sequence[Batch] = ()) -> None:
        """Stops diverged weights before they can reach an actor or a checkpoint."""
        sums = torch.stack([weights.detach().sum() for weights in self.rule.online.parameters()])
        if not (loss_is_finite and sums.isfinite().all()):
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
        """Returns a copy of all that a resume needs, as CPU tensors and plain data."""
        self._require_finite()
        counters = {name: getattr(self, name) for name in LEARNER_COUNTERS}
        networks = {name: network.state_dict() for name, network in self._networks().items()}
        moments = {"state": self.rule.optimizer.numbered_state()}
        return _on_cpu(counters | networks | {"optimizer": moments, "statistics": self._statistics})

    def save(self) -> SavedLearner:
        state, counters = self.state(), LearnerReport(self.updates, self.samples, self.target_syncs)
        return SavedLearner(counters, self._encode_agent(state["averaged"]), encode(state))

    def _restore(self, state: dict[str, Any]) -> None:
        for name in LEARNER_COUNTERS:
            setattr(self, name, state[name])
        for name, network in self._networks().items():
            network.load_state_dict(state[name])
        if (statistics := self._source.statistics) is not None:
            if state.get("statistics"):
                statistics.load_state_dict(state["statistics"])
            else:
                statistics.start_from(self._scalers[0])
            self._rescale_inputs()
        self.rule.optimizer.load(state["optimizer"]["state"])

    def _networks(self) -> dict[str, QNetwork]:
        return {
            "online": self.rule.online,
            "target": self.rule.target,
            "averaged": self._publisher.averaged,
        }


class Publisher:
    """Keeps a moving average of the online weights, and sends it to the weight store."""

    def __init__(
        self,
        config: LearnerConfig,
        online: QNetwork,
        weight_store: WeightStore,
        executor: Executor,
        incarnation: int,
    ) -> None:
        self._config = config
        self._online = online
        self._weight_store = weight_store
        self._executor = executor
        self._incarnation = incarnation
        self._call: Future[None] | None = None
        self._published: int | None = None
        self.averaged = copy.deepcopy(online).requires_grad_(False)

    @torch.no_grad()
    def blend(self, new_updates: int, updates: int) -> None:
        # The window starts short, so that the random initial weights fade quickly.
        window = min(self._config.average_updates, max(1, updates / 10))
        share = 1 - (1 - 1 / window) ** new_updates
        for mean, latest in zip(self.averaged.parameters(), self._online.parameters(), strict=True):
            mean.lerp_(latest, share)
        if self._online.has_own_layers:  # Batch normalisation keeps its statistics in buffers.
            for kept, new in zip(self.averaged.buffers(), self._online.buffers(), strict=True):
                can_blend = new.is_floating_point()  # A mask may hold -inf, which would give NaN.
                kept.copy_(kept.lerp(new, share).where(new.isfinite(), new) if can_blend else new)

    def weights(self, updates: int, decisions: int) -> Weights:
        return Weights(
            WeightsId(self._incarnation, updates), decisions, self.averaged.export_arrays()
        )

    def publish_if_due(self, updates: int, decisions: int) -> None:
        if self._published is not None and updates - self._published < self._config.publish_every:
            return
        if self._call is not None:
            if not self._call.done():  # publish late rather than queue up calls
                return
            self._call.result()
        self._published = updates
        self._call = self._executor.submit(
            self._weight_store.publish, self.weights(updates, decisions)
        )

    def publish_again(self) -> None:
        self._published = None


def _likely_cause(batches: Sequence[Batch]) -> str:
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
