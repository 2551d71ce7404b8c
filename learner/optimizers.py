"""The optimisers, as thin holders of state around torch's fused kernels.

Those of `torch.optim` import torch's compiler, which takes longer than all the rest of a start.
"""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

State = dict[str, Tensor]


class Optimizer:
    """Its tensors exist from the start and change only in place, so a step can be captured."""

    def __init__(self, parameters: Iterable[Tensor], lr: float) -> None:
        self.lr: float | Tensor = lr
        self.state = {weights: self._first_state(weights) for weights in parameters}

    @torch.no_grad()
    def step(self) -> None:
        trained = [weights for weights in self.state if weights.grad is not None]
        gradients = [weights.grad for weights in self.state if weights.grad is not None]
        self._move(trained, gradients, [self.state[weights] for weights in trained])

    def numbered_state(self) -> dict[int, State]:
        return {number: state for number, state in enumerate(self.state.values()) if state}

    def load(self, saved: dict[int, State]) -> None:
        for number, state in self.numbered_state().items():
            for name in state.keys() & saved.get(number, {}).keys():
                state[name].copy_(saved[number][name])

    def _first_state(self, weights: Tensor) -> State:
        return {}

    def _move(self, weights: list[Tensor], gradients: list[Tensor], states: list[State]) -> None:
        raise NotImplementedError


class Sgd(Optimizer):
    def _move(self, weights: list[Tensor], gradients: list[Tensor], states: list[State]) -> None:
        for each, gradient in zip(weights, gradients, strict=True):
            each.sub_(gradient.mul_(self.lr))


class Adam(Optimizer):
    betas, epsilon = (0.9, 0.999), 1e-8

    def __init__(self, parameters: Iterable[Tensor], lr: float) -> None:
        super().__init__(parameters, lr)
        self._steps = next(iter(self.state)).new_zeros(())
        for state in self.state.values():
            state["step"] = self._steps

    def _first_state(self, weights: Tensor) -> State:
        return {name: torch.zeros_like(weights) for name in ("exp_avg", "exp_avg_sq")}

    def _move(self, weights: list[Tensor], gradients: list[Tensor], states: list[State]) -> None:
        self._adam(weights, gradients, states, ("exp_avg", "exp_avg_sq", "step"))

    def _adam(
        self,
        weights: list[Tensor],
        gradients: list[Tensor],
        states: list[State],
        names: Sequence[str],
    ) -> None:
        means, squares, steps = ([state[name] for state in states] for name in names)
        self._steps.add_(1)
        torch._fused_adam_(
            *(weights, gradients, means, squares, [], steps),
            amsgrad=False,
            beta1=self.betas[0],
            beta2=self.betas[1],
            lr=self.lr,
            weight_decay=0,
            eps=self.epsilon,
            maximize=False,
        )


class RmsProp(Adam):
    """Adam without momentum is RMSprop once its bias correction fades, and has a fused kernel."""

    betas, epsilon = (0.0, 0.95), 0.01
