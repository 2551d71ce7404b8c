"""The reward that the agent learns from. What is reported is always the game's own."""

import numpy as np

from actors.envs.games import Outcome
from common.config import RewardConfig


def training_rewards(config: RewardConfig, outcome: Outcome) -> np.ndarray:
    rewards = (
        config.game * outcome.rewards + config.pipe * outcome.pipes + config.death * outcome.died
    )
    if config.clip == "sign":
        return np.sign(rewards)
    return rewards.clip(-1, 1) if config.clip == "unit" else rewards
