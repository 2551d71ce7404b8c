"""Small things that many tests share."""

import numpy as np

from common import settings
from common.config import EnvConfig


def make_config(preset="state", **changes):
    """Settings are given as section__name."""
    layer = {name.replace("__", "."): value for name, value in changes.items()}
    return settings.from_preset({"preset": preset} | layer)


def state_twin(config):
    """The same game, observed as its 12 values."""
    changes = {"observation": "state12", "frame_max": False, "threshold": 0, "backend": "auto"}
    return EnvConfig(**config.model_dump() | changes)


def pilot(states):
    """Flaps just above the next gap's lower edge. It only takes tests on long flights."""
    passed = states[:, 0] * 288 < 5
    bottom = np.where(passed, states[:, 5], states[:, 2]) * 512
    bottom = np.where(bottom == 512, 270, bottom)
    return (states[:, 9] * 512 + 24 + states[:, 10] * 10 + 2 >= bottom).astype(np.int64)
