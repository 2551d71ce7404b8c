"""Trains Stable-Baselines3's PPO on the simulator, and scores it on new games.

pip install stable-baselines3
python examples/sb3_ppo.py [STEPS]
"""

import sys
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium.vector import AutoresetMode
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

ENV_ID = "flapx:flapx/FlappyBird-v0"
GAMES, SCORED_GAMES, MOST_PIPES = 256, 32, 100


class SB3VecEnv(VecEnv):
    """SB3 has a vector interface of its own, in which a game restarts in the step that ends it."""

    def __init__(self, envs: gymnasium.vector.VectorEnv) -> None:
        assert envs.metadata["autoreset_mode"] == AutoresetMode.SAME_STEP
        self.envs = envs
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)

    def reset(self) -> np.ndarray:
        observations, _ = self.envs.reset(seed=self._seeds)
        self._reset_seeds()
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self.actions = actions

    def step_wait(self) -> Any:
        observations, rewards, terminated, truncated, info = self.envs.step(self.actions)
        ended, infos = terminated | truncated, [{} for _ in range(self.num_envs)]
        for game in np.flatnonzero(ended):
            infos[game]["terminal_observation"] = info["final_obs"][game]
            infos[game]["TimeLimit.truncated"] = not terminated[game]
        return observations, rewards, ended, infos

    def close(self) -> None:
        self.envs.close()

    def get_attr(self, name: str, indices: Any = None) -> list[Any]:
        return [getattr(self.envs, name) for _ in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper: type, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def set_attr(self, *_: Any, **__: Any) -> Any:
        raise NotImplementedError("the games are rows of one array, and not separate objects")

    env_method = set_attr


def train(steps: int) -> PPO:
    envs = gymnasium.make_vec(ENV_ID, GAMES, autoreset_mode=AutoresetMode.SAME_STEP)
    scaled = VecNormalize(SB3VecEnv(envs), gamma=0.97)
    options = {"n_steps": 16, "batch_size": 512, "n_epochs": 4, "learning_rate": 3e-3}
    model = PPO("MlpPolicy", scaled, gamma=0.97, seed=0, device="cpu", **options)
    # A bird that flaps half of the time stays at the ceiling, and never meets a gap.
    model.policy.action_net.bias.data[1] = -2.0
    return model.learn(steps)


def mean_score(model: PPO) -> float:
    env, scores = gymnasium.make_vec(ENV_ID, SCORED_GAMES, score_limit=MOST_PIPES), {}
    observations, _ = env.reset(seed=GAMES)  # Training used the seeds below this one.
    while len(scores) < SCORED_GAMES:
        scaled = model.get_vec_normalize_env().normalize_obs(observations)
        actions, _ = model.predict(scaled, deterministic=True)
        observations, _, terminated, truncated, info = env.step(actions)
        for game in np.flatnonzero(terminated | truncated):
            scores.setdefault(game, info["score"][game])
    return float(np.mean([*scores.values()]))


if __name__ == "__main__":
    torch.set_num_threads(1)  # The network is too small to gain from more.
    model = train(int(sys.argv[1]) if sys.argv[1:] else 100_000)
    print(
        f"mean score {mean_score(model):.1f}, in {SCORED_GAMES} games of up to {MOST_PIPES} pipes"
    )
