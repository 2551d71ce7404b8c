"""A head is the network's last layer, together with what its outputs mean and how they are trained.

`learner.loss` chooses one.
"""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from common.errors import InputError


class Head(nn.Linear):
    """By default each action has one output, its Q-value. A subclass must define `loss`.

    It stays in fp32, since two actions' values can differ by less than bf16 resolves.
    """

    outputs_per_action: ClassVar[int] = 1
    """With more than one, outputs get a last axis of that length, and `q_values` must remove it."""
    q_is_risk: ClassVar[bool] = False
    """Whether Q is minus a probability, which is shown on a log scale, and not a return."""
    dueling_matrix: Tensor

    def __init__(self, features: int, actions: int, dueling: bool) -> None:
        super().__init__(features, (actions + dueling) * self.outputs_per_action)
        self.dueling = dueling
        # This matrix computes value + advantage - mean advantage in one product.
        matrix = torch.cat([torch.ones(1, actions), torch.eye(actions) - 1 / actions])
        self.register_buffer("dueling_matrix", matrix, persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        """Returns outputs of shape (batch, actions), or (batch, actions, outputs_per_action)."""
        outputs = super().forward(features.float())
        if self.outputs_per_action > 1:
            outputs = outputs.unflatten(1, (self.outputs_per_action, -1))
        if self.dueling:
            outputs = outputs @ self.dueling_matrix
        return outputs.movedim(-1, 1) if self.outputs_per_action > 1 else outputs

    def q_values(self, outputs: Tensor) -> Tensor:
        """Takes the outputs of all actions, or of one action for each sample."""
        if self.outputs_per_action > 1:
            raise InputError(f"learner.loss: {type(self).__name__} needs a q_values()")
        return outputs

    def preferences(self, outputs: Tensor) -> Tensor:
        """Returns numbers that rank the actions as the Q-values do."""
        return self.q_values(outputs)

    def returns(self, outputs: Tensor) -> Tensor:
        """What targets are made from: Q-values, or equally likely returns on a last axis."""
        return self.q_values(outputs)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Returns each sample's loss, from its action's outputs and its target `returns`."""
        raise InputError(f"learner.loss: {type(self).__name__} needs a loss()")

    def td_errors(self, q_values: Tensor, targets: Tensor) -> Tensor:
        """Replay draws a sample more often the larger its error is."""
        return targets - q_values


class HuberHead(Head):
    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return functional.huber_loss(outputs, targets, reduction="none")


class SquaredHead(Head):
    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return functional.mse_loss(outputs, targets, reduction="none")


class LogisticHead(Head):
    """A head for tasks whose only reward is -1 on failure, so Q is minus the chance of failing.

    The outputs are the log-odds of surviving. Cross-entropy on them tells a risk of 1 in 100 from
    1 in 10,000, where a squared error sees two zeros.
    """

    q_is_risk = True

    def q_values(self, outputs: Tensor) -> Tensor:
        return -torch.sigmoid(-outputs)

    def preferences(self, outputs: Tensor) -> Tensor:
        return outputs

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(-outputs, -targets, reduction="none")


class QuantileHead(Head):
    """QR-DQN (Dabney et al., 2018): each output is a quantile of the return's distribution."""

    outputs_per_action = 16
    levels: Tensor

    def __init__(self, features: int, actions: int, dueling: bool) -> None:
        super().__init__(features, actions, dueling)
        count = self.outputs_per_action
        self.register_buffer("levels", (torch.arange(count) + 0.5) / count, persistent=False)

    def q_values(self, outputs: Tensor) -> Tensor:
        return outputs.mean(-1)

    def returns(self, outputs: Tensor) -> Tensor:
        return outputs

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Pairs every target with every quantile, and weighs an error by the side that it is on."""
        # A target rule of the user's own gives one number, which counts as a certain return.
        quantiles, returns = torch.broadcast_tensors(
            outputs.unsqueeze(1), targets.reshape(len(targets), -1, 1)
        )
        weights = torch.where(returns < quantiles, 1 - self.levels, self.levels)
        return (
            (weights * functional.huber_loss(quantiles, returns, reduction="none")).sum(2).mean(1)
        )


HEADS: dict[str, type[Head]] = {
    "huber": HuberHead,
    "squared": SquaredHead,
    "logistic": LogisticHead,
    "quantile": QuantileHead,
}
