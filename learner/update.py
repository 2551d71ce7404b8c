"""The Q-learning update, with its online and target networks and its optimiser."""

import copy
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils import clip_grad_norm_

from common import plugins
from common.config import LearnerConfig
from common.errors import InputError
from common.networks import QNetwork
from common.spec import Spec
from learner.optimizers import Adam, RmsProp, Sgd
from learner.soap import Soap
from learner.targets import TARGETS, NextState, mean_return, pick

OPTIMIZERS = {"adam": Adam, "rmsprop": RmsProp, "sgd": Sgd, "soap": Soap}


class Batch(NamedTuple):
    observation: Tensor
    action: Tensor
    reward: Tensor
    discount: Tensor
    next_observation: Tensor
    next_q: Tensor
    """The target network's `returns` for the next observation, which are computed ahead."""
    next_action: Tensor
    importance: Tensor


class Result(NamedTuple):
    """An update's outputs. They stay on the device, since reading them makes the host wait."""

    loss: Tensor
    q: Tensor
    errors: Tensor


class QLearning:
    def __init__(self, config: LearnerConfig, spec: Spec, network: QNetwork) -> None:
        self._config = config
        self._value = plugins.choose(TARGETS, config.target, "learner.target")
        self._parameters = list(network.parameters())
        self._random_policy = torch.tensor(spec.random_policy, device=self._parameters[0].device)
        self._head = network.head
        # Other targets value the worse actions too, and a lowered risk would be no probability.
        is_greedy = config.target in ("dqn", "double-dqn")
        self._action_gap = config.action_gap if is_greedy and not self._head.q_is_risk else 0
        self.online = network
        self.target = copy.deepcopy(network).requires_grad_(False)
        self.optimizer = OPTIMIZERS[config.optimizer](self._parameters, lr=config.lr)

    @torch.no_grad()
    def target_values(self, batch: Batch) -> Tensor:
        after = NextState(
            q=mean_return(batch.next_q, ndim=2),
            online_outputs=lambda: self.online.preferences(batch.next_observation),
            action=batch.next_action,
            random_policy=self._random_policy,
            epsilon=self._config.target_epsilon,
            returns=batch.next_q,
        )
        values = self._value(after)
        returns = batch.next_q[:, 0]
        if getattr(values, "shape", None) not in (batch.reward.shape, returns.shape):
            found = tuple(values.shape) if isinstance(values, Tensor) else type(values).__name__
            raise InputError(
                f"learner.target: {self._config.target} must give one value for each of the "
                f"{len(returns)} samples, but gave {found}"
            )
        return _like(batch.reward, values) + _like(batch.discount, values) * values

    def update(self, batch: Batch) -> Result:
        targets = self.target_values(batch)
        all_outputs = self._training_outputs(batch.observation)
        outputs = pick(all_outputs, batch.action)
        if self._action_gap:
            targets = targets - self._action_gap * _like(self._gaps(all_outputs, batch), targets)
        losses = self._head.loss(outputs, targets)
        if losses.shape != batch.reward.shape:  # broadcasting would hide the mistake
            raise InputError(
                f"learner.loss: {self._config.loss} must give one loss for each sample"
            )
        loss = (batch.importance * losses).mean()

        loss.backward()
        if self._config.max_grad_norm:
            clip_grad_norm_(self._parameters, self._config.max_grad_norm)
        self.optimizer.step()
        for weights in self._parameters:  # this is faster than zero_grad()
            weights.grad = None

        q = self._head.q_values(outputs.detach())
        return Result(loss.detach(), q, self._head.td_errors(q, mean_return(targets, ndim=1)))

    def _training_outputs(self, observations: Tensor) -> Tensor:
        if not self.online.has_own_layers:  # Built-in layers have one mode, and a switch is slow.
            return self.online(observations)
        outputs = self.online.train()(observations)
        self.online.eval()
        return outputs

    @torch.no_grad()
    def _gaps(self, outputs: Tensor, batch: Batch) -> Tensor:
        """Returns how far each sample's action is valued below the best one."""
        q = self.online.masked(self._head.q_values(outputs), batch.observation)
        return q.amax(dim=1) - pick(q, batch.action)

    def set_lr(self, lr: float) -> None:
        old = self.optimizer.lr
        self.optimizer.lr = old.fill_(lr) if isinstance(old, Tensor) else lr

    def next_q(self, next_observations: Tensor) -> Tensor:
        return self.target.returns(next_observations)

    @torch.no_grad()
    def sync_target(self) -> None:
        latest = [*self._parameters, *self.online.buffers()]
        for frozen, new in zip(
            [*self.target.parameters(), *self.target.buffers()], latest, strict=True
        ):
            frozen.copy_(new)


def _like(per_sample: Tensor, returns: Tensor) -> Tensor:
    """Shapes one number per sample so that it applies to each of a distribution's returns."""
    return per_sample if returns.ndim == 1 else per_sample.unsqueeze(1)
