"""Stable-Baselines3 on Atari, with the settings of its Zoo and the games that our actors step."""

import time
from typing import Any

import numpy as np
import psutil
import torch
from gymnasium.spaces import Box, Discrete
from stable_baselines3 import DQN, PPO

from benchmarks.race.sb3 import Vectorized
from benchmarks.screens.peer_games import PeerGames, peer_config
from benchmarks.screens.scores import mean_reward, score_towards

STEPS = 10**7  # the Zoo's length of a run, which its schedules follow
ZOO = {
    "ppo": (PPO, 8, {
        "n_steps": 128,
        "n_epochs": 4,
        "batch_size": 256,
        "learning_rate": lambda left: 2.5e-4 * left,
        "clip_range": lambda left: 0.1 * left,
        "vf_coef": 0.5,
        "ent_coef": 0.01,
    }),
    "dqn": (DQN, 1, {
        "buffer_size": 100_000,
        "learning_rate": 1e-4,
        "batch_size": 32,
        "learning_starts": 100_000,
        "target_update_interval": 1000,
        "train_freq": 4,
        "exploration_fraction": 0.1,
        "exploration_final_eps": 0.01,
    }),
}  # fmt: skip


class Player:
    """PPO draws its actions, as in the Zoo. DQN keeps its final epsilon."""

    def __init__(self, model: DQN | PPO) -> None:
        self._model, self._rng = model, np.random.default_rng(0)

    def predict(self, stacks: np.ndarray) -> np.ndarray:
        is_dqn, count = isinstance(self._model, DQN), self._model.action_space.n
        actions = self._model.predict(np.moveaxis(stacks, -1, 1), deterministic=is_dqn)[0]
        explores = is_dqn & (self._rng.random(len(stacks)) < 0.01)
        return np.eye(count)[
            np.where(explores, self._rng.integers(count, size=len(stacks)), actions)
        ]


def run(name: str, settings: dict[str, Any], goal: float | None, every: float) -> dict[str, Any]:
    """The clock stands still while a snapshot is scored. With a goal, it ends on arrival."""
    torch.set_num_threads(2)
    config, (algorithm, count, options) = peer_config(settings), ZOO[name]
    games = PeerGames(config, count, threads=2)
    envs = Vectorized(games, Box(0, 255, (4, 84, 84), np.uint8), Discrete(games.actions))
    model = algorithm("CnnPolicy", envs, seed=config.seed, **options)
    result: dict[str, Any] = {"startup": round(time.time() - psutil.Process().create_time(), 1)}
    player, curve, started = Player(model), [], time.monotonic()

    def goes_on(*_: Any) -> bool:
        nonlocal started
        now = time.monotonic()
        if (seconds := now - started) < every * (len(curve) + 1):
            return True
        score = score_towards(goal, config, player) if goal else mean_reward(config, player)
        curve.append((round(seconds, 1), score))
        started += time.monotonic() - now
        return seconds < 60 * config.minutes and not (goal and score >= goal)

    model.learn(STEPS, callback=goes_on)
    best = max(score for _, score in curve)
    return result | {"decisions": model.num_timesteps, "curve": curve, "best": best}
