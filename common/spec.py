"""What the networks and replay need to know about an environment."""

from dataclasses import dataclass
from math import prod

import numpy as np

from common.config import Config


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

    @property
    def actions(self) -> int:
        return len(self.random_policy)

    @property
    def frame_bytes(self) -> int:
        return prod(self.shape) * np.dtype(self.dtype).itemsize

    def prepared_bytes(self, config: Config) -> int:
        """Returns the bytes of stacks that a learner holds: two per sample, for two fetches."""
        return 4 * config.samples_per_fetch * config.env.stack * self.frame_bytes
