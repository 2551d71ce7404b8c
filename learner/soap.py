"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of each layer's gradients.

Neighbouring pixels are nearly equal, and most of a screen never changes. So a few directions hold
most of every gradient, and plain Adam hardly moves along those that tell one moment from another.
Here each direction gets a step of its own size.
"""

from math import gcd, prod

import torch
from torch import Tensor

from learner.optimizers import Adam, State

MOMENTUM, MEMORY, EPSILON = 0.9, 0.99, 1e-8
LONGEST_AXIS = 256  # a basis costs the square of its length in each step, and the cube to find
CHANNELS = 64
LEAST_SHARE = 1e-7  # a smaller share of the variance is rounding


class Soap(Adam):
    """`step` can be captured. `update_bases` cannot, and is called every few dozen steps."""

    betas, epsilon = (MOMENTUM, MEMORY), EPSILON

    def _first_state(self, weights: Tensor) -> State:
        shape = axes_of(weights)
        state = {name: weights.new_zeros(shape) for name in ("mean", "mean_square")}
        for axis in _rotated(state):
            state[f"covariance_{axis}"] = weights.new_zeros(shape[axis], shape[axis])
            state[f"basis_{axis}"] = torch.eye(shape[axis], device=weights.device)
        return state

    def _move(self, weights: list[Tensor], gradients: list[Tensor], states: list[State]) -> None:
        turned = []
        for gradient, state in zip(gradients, states, strict=True):
            gradient = _channels_last(gradient).reshape(state["mean"].shape)
            for axis in _rotated(state):
                state[f"covariance_{axis}"].lerp_(_covariance(gradient, axis), 1 - MEMORY)
            for axis in _rotated(state):
                gradient = _along(axis, gradient, state[f"basis_{axis}"])
            turned.append(gradient)

        moves = [torch.zeros_like(gradient) for gradient in turned]
        self._adam(moves, turned, states, ("mean", "mean_square", "step"))
        for each, state, move in zip(weights, states, moves, strict=True):
            for axis in _rotated(state):
                move = _along(axis, move, state[f"basis_{axis}"].T)
            laid_out = _channels_last(each)
            laid_out.add_(move.view(laid_out.shape))

    @torch.no_grad()
    def update_bases(self) -> None:
        """Turns each basis to the recent gradients, and carries Adam's averages over to it."""
        for state in self.state.values():
            for axis in _rotated(state):
                covariance, basis = state[f"covariance_{axis}"], state[f"basis_{axis}"]
                if not 0 < (size := covariance.trace()) < torch.inf:
                    continue
                # An inactive unit leaves a row of zeros, on which float32 may fail to converge.
                shares, latest = torch.linalg.eigh((covariance / size).cpu().double())
                variances, latest = size * shares.to(size).clamp(min=LEAST_SHARE), latest.to(basis)
                turn = basis.T @ latest
                basis.copy_(latest)
                state["mean"].copy_(_along(axis, state["mean"], turn))
                # Turning the squares blurs them, but each direction's total is known exactly.
                squares = _along(axis, state["mean_square"], turn.square()).movedim(axis, -1)
                totals = squares.flatten(0, -2).sum(0) + torch.finfo(size.dtype).tiny
                state["mean_square"].copy_((squares / totals * variances).movedim(-1, axis))


def axes_of(weights: Tensor) -> tuple[int, ...]:
    """Views a layer as outputs by inputs. Many inputs are split into positions by channels."""
    if weights.ndim < 2:
        return (weights.numel(),)
    outputs, inputs = len(weights), weights[0].numel()
    channels = gcd(inputs, CHANNELS)
    if inputs <= LONGEST_AXIS or channels == 1:
        return outputs, inputs
    return outputs, inputs // channels, channels


def _rotated(state: State) -> list[int]:
    """Biases and very long axes are left as they are."""
    shape = state["mean"].shape
    return [axis for axis, size in enumerate(shape) if len(shape) > 1 and size <= LONGEST_AXIS]


def _channels_last(weights: Tensor) -> Tensor:
    return weights.permute(0, 2, 3, 1) if weights.ndim == 4 else weights


def _along(axis: int, values: Tensor, matrix: Tensor) -> Tensor:
    """Multiplies one axis by the matrix, without the copies that moving it last would need."""
    if axis == values.ndim - 1:
        return values @ matrix
    slabs = values.view(prod(values.shape[:axis]), len(matrix), -1)
    return torch.bmm(matrix.T.expand(len(slabs), -1, -1), slabs).view(values.shape)


def _covariance(gradient: Tensor, axis: int) -> Tensor:
    if axis == gradient.ndim - 1:
        rows = gradient.flatten(0, -2)
        return rows.T @ rows
    slabs = gradient.view(prod(gradient.shape[:axis]), gradient.shape[axis], -1)
    return torch.bmm(slabs, slabs.mT).sum(0)
