"""How far the network's outputs are from their target Q-values, for each sample."""

from collections.abc import Callable

from torch import Tensor
from torch.nn import functional


def huber(outputs: Tensor, targets: Tensor) -> Tensor:
    return functional.huber_loss(outputs, targets, reduction="none")


def squared(outputs: Tensor, targets: Tensor) -> Tensor:
    return functional.mse_loss(outputs, targets, reduction="none")


def logistic(outputs: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy on the chance of dying, which is -Q.

    It tells a risk of 1 in 100 from 1 in 10,000, where a squared error sees two zeros.
    """
    return functional.binary_cross_entropy_with_logits(-outputs, -targets, reduction="none")


LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "huber": huber,
    "squared": squared,
    "logistic": logistic,
}
