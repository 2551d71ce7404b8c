"""What the networks and replay need to know about a game."""

from dataclasses import dataclass
from math import prod

import numpy as np

from common.config import Config


@dataclass(frozen=True)
class Spec:
    shape: tuple[int, ...]
    """Of one stored frame: a picture's height and width, or a vector's length."""
    dtype: str
    random_policy: tuple[float, ...]
    """The chance of each action when acting at random."""
    center: tuple[float, ...] = (0.0,)
    scale: tuple[float, ...] = (1.0,)
    """An MLP sees (frame - center) * scale."""
    first_action: int = 0
    """The environment's number for the network's first output."""
    source_shape: tuple[int, ...] = ()
    levels: tuple[float, float] = (0, 255)
    """Of the observations of an environment other than Flappy Bird; black and white in images."""

    @property
    def actions(self) -> int:
        return len(self.random_policy)

    @property
    def frame_bytes(self) -> int:
        return prod(self.shape) * np.dtype(self.dtype).itemsize

    def prepared_bytes(self, config: Config) -> int:
        """What a learner holds as stacks: two for each sample, of two deliveries."""
        return 4 * config.samples_per_fetch * config.env.stack * self.frame_bytes
