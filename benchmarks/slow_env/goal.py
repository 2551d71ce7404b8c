"""The reward that every entry races to, and what is measured on the way."""

from collections.abc import Callable
from typing import TypedDict

import gymnasium
import numpy as np

from benchmarks.slow_env import FAST_ENV_ID

GOAL = -110  # Gymnasium calls MountainCar solved at this mean reward.
EPISODES, FIRST_SEED = 20, 10**6
SNAPSHOT_SECONDS, STEADY_SECONDS, MOST_SECONDS = 2, 15, 200


class Result(TypedDict):
    steps_per_second: float
    startup: float
    """The seconds from the command to the first step."""
    arrival: float | None
    """The seconds from the command to the first snapshot that reaches the goal."""


def reaches_goal(greedy: Callable[[np.ndarray], np.ndarray]) -> bool:
    """Plays whole episodes without the wait, and gives up once the goal is out of reach."""
    envs = [gymnasium.make(FAST_ENV_ID, disable_env_checker=True) for _ in range(EPISODES)]
    playing = {env: env.reset(seed=FIRST_SEED + number)[0] for number, env in enumerate(envs)}
    total = 0.0
    while playing and total >= GOAL * EPISODES:  # No reward is positive.
        for env, action in zip([*playing], greedy(np.stack([*playing.values()])), strict=True):
            playing[env], reward, terminated, truncated, _ = env.step(int(action))
            total += float(reward)
            if terminated or truncated:
                del playing[env]
    return total >= GOAL * EPISODES
