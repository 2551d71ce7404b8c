"""Atari games as the peers' own wrappers would give them, from the same vector environment."""

from typing import Any

import numpy as np

from actors.envs import env_spec, task_for
from actors.envs.atari import AtariVectorEnv
from common import seeding, settings
from common.config import Config
from common.stacking import FrameStack


def peer_config(given: dict[str, Any]) -> Config:
    return settings.from_preset(given, {"preset": "atari", "env.size": 84, "env.stack": 4})


class PeerGames:
    """Gives stacks with time first, clips the rewards, and ends an episode with each life."""

    def __init__(self, config: Config, count: int, threads: int) -> None:
        seeds = seeding.game_seeds(config.seed, seeding.Purpose.TRAINING, 0, count)
        self._envs = AtariVectorEnv(config.env, task_for(config.env).arguments, seeds, threads)
        self._stacks = FrameStack(self._envs.reset(np.arange(count)), config.env.stack)
        self.actions = env_spec(config).actions

    def observe(self) -> np.ndarray:
        return np.moveaxis(self._stacks.stacks(), -1, 1)

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        result = self._envs.step(actions)
        self._stacks.push(result.observations)
        over = result.terminated | result.truncated
        if over.any():
            self._stacks.restart(np.flatnonzero(over), self._envs.reset(np.flatnonzero(over)))
        return self.observe(), np.sign(result.rewards), over | result.lost_life
