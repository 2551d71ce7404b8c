"""Stable-Baselines3's DQN and PPO, on many games at once."""

from typing import Any

import numpy as np
import torch
from gymnasium import Space
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecEnv

from actors.envs import env_spec
from benchmarks.race.peer_games import (
    LevelFlight,
    PeerGames,
    SplitGames,
    input_maker,
    observation_space,
)
from benchmarks.race.stopwatch import Player, Stopwatch
from common import seeding
from common.config import Config
from common.networks import band_cnn

ENDLESS = 10**9  # decisions; the stopwatch ends the run


class Vectorized(VecEnv):
    """Adapts games that `observe` and `step`, and restart by themselves."""

    def __init__(self, games: Any, observations: Space, actions: Space) -> None:
        self._games = games
        super().__init__(len(games.observe()), observations, actions)

    def reset(self) -> np.ndarray:
        return self._games.observe()

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> Any:
        return *self._games.step(self._actions), [{} for _ in self._actions]

    def get_attr(self, *_: Any) -> list[None]:
        return [None] * self.num_envs

    def _unused(self, *_: Any, **__: Any) -> Any:
        raise NotImplementedError

    close = set_attr = env_method = env_is_wrapped = _unused


class OurTorso(BaseFeaturesExtractor):
    def __init__(self, space: Any, config: Config) -> None:
        super().__init__(space, config.network.width)
        self.torso, _ = band_cnn(env_spec(config), config.env.stack, config.network.width)

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return self.torso(observations)


def _network(config: Config) -> tuple[str, dict[str, Any]]:
    if config.network.kind == "mlp":
        return "MlpPolicy", {"net_arch": [config.network.width] * 2, "activation_fn": torch.nn.ReLU}
    if config.network.kind == "nature-cnn":
        return "CnnPolicy", {"net_arch": []}
    torso = {"features_extractor_class": OurTorso, "features_extractor_kwargs": {"config": config}}
    return "MlpPolicy", {"net_arch": []} | torso


def train(config: Config, options: dict[str, Any], stopwatch: Stopwatch) -> None:
    """Beside SB3's own, the options are algorithm, threads, games, split, and lengths."""
    options = dict(options)
    torch.set_num_threads(options.pop("threads"))
    algorithm = {"dqn": DQN, "ppo": PPO}[options.pop("algorithm")]
    seeds = seeding.game_seeds(config.seed, seeding.Purpose.TRAINING, 0, options.pop("games"))
    kind = SplitGames if options.pop("split", False) else PeerGames
    games = Vectorized(kind(config, seeds), observation_space(config), LevelFlight(config))
    rate, half_life = options.pop("learning_rate"), options.pop("half_life", ENDLESS)
    if algorithm is DQN:
        options["exploration_fraction"] = options.pop("exploration_decisions") / ENDLESS
    policy, layers = _network(config)
    model = algorithm(
        policy,
        games,
        learning_rate=lambda left: rate * max(0.05, 0.5 ** ((1 - left) * ENDLESS / half_life)),
        policy_kwargs=layers | {"optimizer_kwargs": {"fused": True}},
        seed=config.seed,
        **options,
    )
    if algorithm is PPO:  # start with as few flaps as our random play has
        model.policy.action_net.bias.data[1] = -2.0

    def greedy(observations: np.ndarray) -> np.ndarray:
        return model.predict(observations, deterministic=True)[0]

    player = Player(input_maker(config), greedy)
    model.learn(ENDLESS, callback=lambda *_: stopwatch.goes_on(player, model._n_updates))
