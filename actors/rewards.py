"""The reward that the agent learns from. What is reported is always the game's own."""

import numpy as np

from actors.envs.games import Outcome
from common.config import RewardConfig


def death_shares(config: RewardConfig, outcome: Outcome) -> np.ndarray:
    """How much of a death each decision counts as: all of one, or a little for a near miss.

    A good bird dies too seldom to learn from, but it has near misses all the time.
    """
    closeness = np.maximum(1 - outcome.clearance / config.near_miss_pixels, 0)
    return np.where(outcome.died, 1.0, config.near_miss * closeness**2)


def training_rewards(config: RewardConfig, outcome: Outcome, deaths: np.ndarray) -> np.ndarray:
    rewards = (
        config.game * outcome.rewards + config.pipe * outcome.pipes + config.death * outcome.died
    )
    if config.clip != "none":
        rewards = np.sign(rewards) if config.clip == "sign" else rewards.clip(-1, 1)
    return rewards + config.death * (deaths - outcome.died)  # a sign would make these whole deaths
