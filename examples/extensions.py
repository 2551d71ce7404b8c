"""Your own network, target, head and environment. docs/extending.md shows how to use them."""

from math import prod

import gymnasium
import numpy as np
import torch
from torch import Tensor, nn

from common.heads import Head
from common.networks import Standardize
from common.spec import Spec
from learner.targets import NextState


def normed_mlp(spec: Spec, stack: int, width: int) -> tuple[nn.Module, int]:
    first = nn.Linear(prod(spec.shape) * stack, width)
    return nn.Sequential(Standardize(spec), first, nn.LayerNorm(width), nn.ReLU()), width


def boltzmann(after: NextState) -> Tensor:
    return (torch.softmax(after.q / 0.05, dim=1) * after.q).sum(dim=1)


class ExpectileHead(Head):
    """Weighs a target above its Q-value more than one below, so the values are optimistic."""

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        errors = targets - outputs
        return torch.where(errors > 0, 0.6, 0.4) * errors**2


class Catch(gymnasium.Env):
    """A ball falls in one of 8 columns. Moving the paddle under it earns 1, and missing it -1."""

    CELLS, CELL_PIXELS = 8, 4
    observation_space = gymnasium.spaces.Box(0, 255, (32, 32, 3), np.uint8)
    action_space = gymnasium.spaces.Discrete(3, start=-1)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple:
        super().reset(seed=seed)
        self.row, (self.ball, self.paddle) = 0, self.np_random.integers(self.CELLS, size=2)
        return self._picture(), {}

    def step(self, action: int) -> tuple:
        self.paddle = min(max(self.paddle + action, 0), self.CELLS - 1)
        self.row += 1
        landed = self.row == self.CELLS - 1
        return self._picture(), landed * (1 if self.paddle == self.ball else -1), landed, False, {}

    def _picture(self) -> np.ndarray:
        cells = np.zeros((self.CELLS, self.CELLS, 3), np.uint8)
        cells[-1, self.paddle], cells[self.row, self.ball] = (0, 255, 0), (255, 255, 255)
        return cells.repeat(self.CELL_PIXELS, axis=0).repeat(self.CELL_PIXELS, axis=1)


gymnasium.register("Catch-v0", Catch)
