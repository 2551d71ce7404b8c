"""Scores a network, flapx's or a peer's, on seeds that neither training nor selection uses."""

from contextlib import closing
from typing import Any

import numpy as np

from actors.envs import env_spec, task_for
from actors.scoring import EvalRollout
from benchmarks.race.curves import FINAL_SEED, SEED, fly
from common import settings
from common.config import Config

NO_STICKY_ACTIONS = '{"repeat_action_probability": 0}'
GAMES, RANDOM_GAMES, FIRST_GAMES, FIRST_FRAMES = 10, 100, 3, 12_000


def atari(game: str, sticky: bool = False) -> dict[str, Any]:
    return {"env.id": f"ALE/{game}-v5"} | ({} if sticky else {"env.kwargs": NO_STICKY_ACTIONS})


def mean_reward(config: Config, network: Any, games: int = GAMES, seed: int = FINAL_SEED) -> float:
    """Returns the mean raw score of whole games."""
    with closing(task_for(config.env).make_envs(range(seed, seed + games))) as envs:
        rollout = EvalRollout(envs, network, config.env.stack, games)
        while rollout.playing:
            rollout.step()
    return float(rollout.episodes()[0]["reward"].mean())


class RandomPlayer:
    def __init__(self, actions: int) -> None:
        self._actions, self._rng = actions, np.random.default_rng(0)

    def predict(self, stacks: np.ndarray) -> np.ndarray:
        return self._rng.random((len(stacks), self._actions))


def random_play(game: str) -> dict[str, Any]:
    config = settings.from_preset(atari(game), {"preset": "atari"})
    player = RandomPlayer(env_spec(config).actions)
    return {"random": mean_reward(config, player, RANDOM_GAMES)}


def score_towards(goal: float, config: Config, network: Any) -> float:
    """Plays enough to tell whether a snapshot has reached the goal, and less if it is far off."""
    if config.env.is_flappy:
        return fly(config, network, pipes=int(10 * goal)).value
    # Two even players can keep a ball in play for the whole half hour.
    short = config.env.model_copy(update={"frame_limit": config.env.frame_limit or FIRST_FRAMES})
    first_look = mean_reward(config.model_copy(update={"env": short}), network, FIRST_GAMES, SEED)
    return first_look if first_look < goal / 2 else mean_reward(config, network)
