"""RLlib's DQN, on its new API stack."""

from typing import Any

import gymnasium
import numpy as np
import torch

from benchmarks.race.peer_games import LevelFlight, PeerGames, input_maker, observation_space
from benchmarks.race.stopwatch import Player, Stopwatch
from common import seeding
from common.config import Config
from deploy.runtime.ray.local_head import local_ray


class OneGame(gymnasium.Env):
    def __init__(self, options: dict[str, Any]) -> None:
        config = self._config = options["config"]
        self.observation_space, self.action_space = observation_space(config), LevelFlight(config)
        self._game: PeerGames | None = None

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        seeds = seeding.game_seeds(seed or 0, seeding.Purpose.TRAINING, 0, 1)
        self._game = self._game or PeerGames(self._config, seeds)
        return self._game.observe()[0], {}

    def step(self, action: int) -> Any:
        observations, rewards, terminated = self._game.step(np.array([action]))
        return observations[0], float(rewards[0]), bool(terminated[0]), False, {}


def train(config: Config, options: dict[str, Any], stopwatch: Stopwatch) -> None:
    """Beside RLlib's training options, there are threads, games and decisions."""
    options = dict(options)
    with local_ray():
        from ray.rllib.algorithms.dqn import DQNConfig

        width = config.network.width
        algorithm = (
            DQNConfig()
            .environment(OneGame, env_config={"config": config}, disable_env_checking=True)
            .env_runners(
                num_env_runners=0,  # a remote one would only take turns with the learner
                num_envs_per_env_runner=options.pop("games"),
                rollout_fragment_length=options.pop("decisions"),
            )
            # Its Q head has a hidden layer of its own, so this makes two in all.
            .rl_module(
                model_config={
                    "fcnet_hiddens": [width],
                    "fcnet_activation": "relu",
                    "head_fcnet_hiddens": [width],
                    "epsilon": options["epsilon"],
                }
            )
            .reporting(min_sample_timesteps_per_iteration=500)
            .debugging(seed=config.seed, log_level="ERROR")
        )
        threads = options.pop("threads")
        algorithm = algorithm.training(**options).build_algo()
        torch.set_num_threads(threads)
        learner = algorithm.learner_group._learner
        module = learner.module["default_policy"]

        @torch.inference_mode()
        def greedy(observations: np.ndarray) -> np.ndarray:
            q = module.compute_q_values({"obs": torch.from_numpy(observations)})["qf_preds"]
            return q.argmax(dim=1).numpy()

        player = Player(input_maker(config), greedy)
        algorithm.env_runner.env.reset(seed=config.seed)  # makes the games, off the clock
        while stopwatch.goes_on(player, learner._weights_seq_no):
            algorithm.train()
        algorithm.stop()
