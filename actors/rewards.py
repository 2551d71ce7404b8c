"""The reward that the agent learns from. What is reported is always the game's own."""

from collections.abc import Callable
from typing import Any

import numpy as np

from actors.envs.games import Outcome
from common.config import RewardConfig
from common.errors import InputError

LARGEST = 1e15  # the learner squares sums of rewards, in float32

CLIPS: dict[str, Callable[[Any], Any]] = {
    "none": lambda rewards: rewards,
    "sign": np.sign,
    "unit": lambda rewards: np.clip(rewards, -1, 1),
}


def death_shares(config: RewardConfig, outcome: Outcome) -> np.ndarray:
    """How much of a death each decision counts as: all of one, or a little for a near miss.

    A good bird dies too seldom to learn from, but it has near misses all the time.
    """
    closeness = np.maximum(1 - outcome.clearance / config.near_miss_pixels, 0)
    share = config.near_miss if config.death else 0
    return np.where(outcome.died, 1.0, share * closeness**2)


def training_rewards(config: RewardConfig, outcome: Outcome, deaths: np.ndarray) -> np.ndarray:
    rewards = (
        config.game * outcome.rewards + config.pipe * outcome.pipes + config.death * outcome.died
    )
    clip = CLIPS[config.clip]
    rewards = clip(rewards) + clip(config.death) * (deaths - outcome.died)
    if (size := np.abs(rewards).max()) > LARGEST:
        raise InputError(
            f"env.id: the environment gave a reward of size {size:.3g}, and none beyond "
            f"{LARGEST:g} can be learned from; scale it with reward.game, or set reward.clip"
        )
    return rewards
