"""What the networks and replay need to know about an environment."""

from dataclasses import dataclass
from math import prod
from typing import Literal

import numpy as np

from common.config import Config

MASKED = -1e30
"""The Q-value of an action that is ruled out. It is finite, so that 0 times it is still 0."""


@dataclass(frozen=True)
class Part:
    """One leaf of a Gymnasium observation, and the stretch of a flat frame that it fills."""

    path: tuple[str | int, ...]
    """The keys and indices that lead to it in a Dict or Tuple observation."""
    kind: Literal["grid", "values", "one-hot", "text"]
    source_shape: tuple[int, ...]
    shape: tuple[int, ...]
    """A grid's height, width and channels; for the other kinds, their length."""
    row_axis: int = 0
    """Which axis of a grid's source has its rows. The next has its columns."""
    starts: tuple[int, ...] = ()
    counts: tuple[int, ...] = ()
    """For each number of a one-hot part, its lowest value and how many values it can take."""

    @property
    def size(self) -> int:
        return prod(self.shape)


@dataclass(frozen=True)
class CombinedActions:
    """A MultiDiscrete or MultiBinary action space. Each combination is one output."""

    starts: tuple[int, ...]
    counts: tuple[int, ...]
    shape: tuple[int, ...]
    dtype: str


@dataclass(frozen=True)
class Spec:
    shape: tuple[int, ...]
    """The shape of one stored frame: a picture's height and width, or a vector's length."""
    dtype: str
    random_policy: tuple[float, ...]
    """The chance of each action when acting at random."""
    center: tuple[float, ...] = (0.0,)
    scale: tuple[float, ...] = (1.0,)
    """An MLP sees (frame - center) * scale."""
    first_action: int = 0
    """The environment's action that the network's first output stands for."""
    source_shape: tuple[int, ...] = ()
    """The shape of a Gymnasium environment's observation, if it differs from the frame's."""
    levels: tuple[float, float] = (0, 255)
    """The pixel values of black and white in the images of a Gymnasium environment."""
    parts: tuple[Part, ...] = ()
    """What a flat frame is made of, the grids first."""
    masked: bool = False
    """Whether a frame ends with the action mask: a 1 for each action that is allowed."""
    combined_actions: CombinedActions | None = None

    @property
    def grids(self) -> list[Part]:
        return [part for part in self.parts if part.kind == "grid"]

    @property
    def value_slice(self) -> slice:
        """Where a flat frame has all that is neither a grid nor the mask."""
        return slice(
            sum(grid.size for grid in self.grids), self.shape[0] - self.masked * self.actions
        )

    @property
    def actions(self) -> int:
        return len(self.random_policy)

    @property
    def frame_bytes(self) -> int:
        return prod(self.shape) * np.dtype(self.dtype).itemsize

    def prepared_bytes(self, config: Config) -> int:
        """Returns the bytes of stacks that a learner holds: two per sample, for two fetches."""
        return 4 * config.samples_per_fetch * config.env.stack * self.frame_bytes
