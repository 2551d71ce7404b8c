"""Trains one peer with a number of worker processes, and prints its result as JSON.

    python -m benchmarks.slow_env.peers NAME WORKERS SEED

Libraries are imported where they are used, so that a peer's processes load only what they need.
"""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import psutil

from benchmarks.slow_env import SlowMountainCar
from benchmarks.slow_env.goal import (
    MOST_SECONDS,
    SNAPSHOT_SECONDS,
    STEADY_SECONDS,
    Result,
    reaches_goal,
)

MOST_STEPS = 1_000_000
# The SB3 Zoo's settings for MountainCar-v0.
SB3_DQN = {
    "learning_rate": 4e-3,
    "batch_size": 128,
    "buffer_size": 10_000,
    "learning_starts": 1000,
    "gamma": 0.98,
    "target_update_interval": 600,
    "train_freq": 16,
    "exploration_fraction": 24_000 / MOST_STEPS,
    "exploration_final_eps": 0.07,
    "policy_kwargs": {"net_arch": [256, 256]},
}
SB3_PPO = {"n_steps": 16, "gae_lambda": 0.98, "n_epochs": 4}


class Stopwatch:
    """Counts from the start of the process, and stands still while a snapshot is scored."""

    def __init__(self) -> None:
        self._launched = psutil.Process().create_time()
        self._next_snapshot = 0.0
        self._first: tuple[float, int] | None = None
        self.result = Result(steps_per_second=0, startup=0, arrival=None)

    def goes_on(self, steps: int, greedy: Callable[[np.ndarray], np.ndarray]) -> bool:
        began = time.time()
        seconds, result = began - self._launched, self.result
        startup, first_steps = self._first = self._first or (seconds, steps)
        result["startup"] = startup
        result["steps_per_second"] = (steps - first_steps) / max(seconds - startup, 1e-9)
        if result["arrival"] is None and seconds >= self._next_snapshot:
            self._next_snapshot = seconds + SNAPSHOT_SECONDS
            result["arrival"] = seconds if reaches_goal(greedy) else None
            self._launched += time.time() - began
        unfinished = result["arrival"] is None or seconds < startup + STEADY_SECONDS
        return unfinished and seconds < MOST_SECONDS


def sb3(algorithm: str, workers: int, seed: int, stopwatch: Stopwatch) -> None:
    import torch
    from stable_baselines3 import DQN, PPO
    from stable_baselines3.common.vec_env import SubprocVecEnv, VecNormalize

    torch.set_num_threads(1)
    # Forked workers start at once. By default, each would import torch again.
    envs: Any = SubprocVecEnv([SlowMountainCar] * workers, "fork")
    if algorithm == "ppo":
        envs = VecNormalize(envs)
        model: Any = PPO("MlpPolicy", envs, seed=seed, **SB3_PPO)
    else:
        # The Zoo has 8 for one environment. In proportion, the updates would hold the workers up.
        model = DQN("MlpPolicy", envs, seed=seed, gradient_steps=8 + workers, **SB3_DQN)

    def greedy(seen: np.ndarray) -> np.ndarray:
        inputs = envs.normalize_obs(seen) if algorithm == "ppo" else seen
        return model.predict(inputs, deterministic=True)[0]

    model.learn(MOST_STEPS, callback=lambda *_: stopwatch.goes_on(model.num_timesteps, greedy))
    envs.close()


def rllib_dqn(workers: int, seed: int, stopwatch: Stopwatch) -> None:
    """Has the settings of RLlib's own example for CartPole, since it has none for this task."""
    import torch

    from deploy.runtime.ray.local_head import local_ray

    with local_ray():
        from ray.rllib.algorithms.dqn import DQNConfig

        algorithm = (
            DQNConfig()
            .environment(SlowMountainCar, disable_env_checking=True)
            .env_runners(num_env_runners=workers, num_cpus_per_env_runner=0)
            .training(lr=5e-4, n_step=(2, 5), epsilon=[(0, 1.0), (10_000, 0.02)])
            .rl_module(model_config={"fcnet_hiddens": [256], "head_fcnet_hiddens": [256]})
            .reporting(min_sample_timesteps_per_iteration=0, min_time_s_per_iteration=1)
            .debugging(seed=seed, log_level="ERROR")
            .build_algo()
        )
        torch.set_num_threads(1)
        module = algorithm.learner_group._learner.module["default_policy"]

        @torch.inference_mode()
        def greedy(seen: np.ndarray) -> np.ndarray:
            q = module.compute_q_values({"obs": torch.from_numpy(seen)})["qf_preds"]
            return q.argmax(dim=1).numpy()

        steps = 0
        while stopwatch.goes_on(steps, greedy):
            steps = int(algorithm.train()["env_runners"]["num_env_steps_sampled_lifetime"])
        algorithm.stop()


PEERS = {"SB3 DQN": partial(sb3, "dqn"), "SB3 PPO": partial(sb3, "ppo"), "RLlib DQN": rllib_dqn}

if __name__ == "__main__":
    watch = Stopwatch()
    PEERS[sys.argv[1]](int(sys.argv[2]), int(sys.argv[3]), watch)
    print(json.dumps(watch.result))
