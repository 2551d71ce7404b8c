"""What the next state is worth. Every function takes and returns one row for each sample."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor


class NextState(NamedTuple):
    q: Tensor
    """The target network's Q-value of each action."""
    online_outputs: Callable[[], Tensor]
    """Numbers in the order of the online network's Q-values. A call costs a forward pass."""
    action: Tensor
    """The action that the actor took in the next state."""
    random_policy: Tensor
    epsilon: float


def pick(values: Tensor, actions: Tensor) -> Tensor:
    """Each sample's values for its one action."""
    index = actions.view(-1, *[1] * (values.ndim - 1)).expand(-1, 1, *values.shape[2:])
    return values.gather(1, index).squeeze(1)


def dqn(after: NextState) -> Tensor:
    return after.q.amax(dim=1)


def double_dqn(after: NextState) -> Tensor:
    return pick(after.q, after.online_outputs().argmax(dim=1))


def sarsa(after: NextState) -> Tensor:
    return pick(after.q, after.action)


def expected_sarsa(after: NextState) -> Tensor:
    """The value under an epsilon-greedy policy, which rewards leaving room for a slip."""
    return dqn(after).lerp(after.q @ after.random_policy, after.epsilon)


TARGETS: dict[str, Callable[[NextState], Tensor]] = {
    "dqn": dqn,
    "double-dqn": double_dqn,
    "sarsa": sarsa,
    "expected-sarsa": expected_sarsa,
}
