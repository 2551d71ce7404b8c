"""The TD target rules, which value the next state. Every tensor has one row for each sample."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor

from common.spec import MASKED


class NextState(NamedTuple):
    q: Tensor
    """The target network's Q-value of each action."""
    online_outputs: Callable[[], Tensor]
    """Returns numbers that rank actions as the online network does. It costs a forward pass."""
    action: Tensor
    """The action that the actor took in the next state."""
    random_policy: Tensor
    epsilon: float
    returns: Tensor
    """The same as `q`, unless the head learns a distribution: then that is a last axis."""


def pick(values: Tensor, actions: Tensor) -> Tensor:
    """Selects each sample's values for its action."""
    index = actions.view(-1, *[1] * (values.ndim - 1)).expand(-1, 1, *values.shape[2:])
    return values.gather(1, index).squeeze(1)


def mean_return(returns: Tensor, ndim: int) -> Tensor:
    """Averages over a distribution, if `returns` has an axis for one beyond its first `ndim`."""
    return returns.mean(-1) if returns.ndim > ndim else returns


def dqn(after: NextState) -> Tensor:
    return pick(after.returns, after.q.argmax(dim=1))


def double_dqn(after: NextState) -> Tensor:
    return pick(after.returns, after.online_outputs().argmax(dim=1))


def sarsa(after: NextState) -> Tensor:
    return pick(after.returns, after.action)


def expected_sarsa(after: NextState) -> Tensor:
    """Returns the value under an epsilon-greedy policy, which favours a margin of safety."""
    chances = after.random_policy * (after.q > MASKED / 2)
    chances = chances if after.returns.ndim == 2 else chances.unsqueeze(2)
    at_random = (after.returns * chances).sum(dim=1) / chances.sum(dim=1)
    return dqn(after).lerp(at_random, after.epsilon)


TARGETS: dict[str, Callable[[NextState], Tensor]] = {
    "dqn": dqn,
    "double-dqn": double_dqn,
    "sarsa": sarsa,
    "expected-sarsa": expected_sarsa,
}
