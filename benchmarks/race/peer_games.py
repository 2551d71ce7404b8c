"""The game as the peers get it: with our action rule, observations, scaling and rewards."""

import multiprocessing
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import NamedTuple

import gymnasium
import numpy as np

from actors.envs import env_spec
from actors.envs.flappy.simulator import SimulatedFlappy
from actors.rollout import death_shares, training_rewards
from benchmarks.rendered import RenderedGames
from common.config import Config
from common.stacking import FrameStack


class Stepped(NamedTuple):
    observations: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray


def input_maker(config: Config) -> Callable[[np.ndarray], np.ndarray]:
    """Scaled floats for an MLP. A CNN scales bytes itself: ours flat, a peer's with time first."""
    if config.network.kind == "band-cnn":
        return lambda stacks: stacks.reshape(len(stacks), -1)
    if config.network.kind != "mlp":
        return lambda stacks: np.moveaxis(stacks, -1, 1)
    spec = env_spec(config)
    center, scale = (np.array(part, np.float32)[:, None] for part in (spec.center, spec.scale))
    return lambda stacks: ((stacks - center) * scale).reshape(len(stacks), -1)


def observation_space(config: Config) -> gymnasium.spaces.Box:
    spec = env_spec(config)
    example = input_maker(config)(np.zeros((1, *spec.shape, config.env.stack), spec.dtype))[0]
    if example.dtype == np.uint8:
        return gymnasium.spaces.Box(0, 255, example.shape, np.uint8)
    return gymnasium.spaces.Box(-np.inf, np.inf, example.shape, np.float32)


class LevelFlight(gymnasium.spaces.Discrete):
    """Random actions flap as seldom as ours do."""

    def __init__(self, config: Config) -> None:
        super().__init__(2)
        self._flap_chance = env_spec(config).random_policy[1]

    def sample(self, *_: object) -> np.int64:
        return np.int64(self.np_random.random() < self._flap_chance)


class PeerGames:
    """A game that ends restarts at once. No value follows a death, so none is lost."""

    def __init__(self, config: Config, seeds: Sequence[int]) -> None:
        self._config = config
        self._inputs = input_maker(config)
        self._games = (SimulatedFlappy if config.env.simulated else RenderedGames)(
            config.env, seeds
        )
        self._stacks = FrameStack(self._games.reset(np.arange(len(seeds))), config.env.stack)

    def observe(self) -> np.ndarray:
        return self._inputs(self._stacks.stacks())

    def step(self, actions: np.ndarray) -> Stepped:
        outcome, reward = self._games.step(actions), self._config.reward
        self._stacks.push(outcome.observations)
        if len(dead := np.flatnonzero(outcome.terminated)):
            self._stacks.restart(dead, self._games.reset(dead))
        rewards = training_rewards(reward, outcome, death_shares(reward, outcome))
        return Stepped(self.observe(), rewards.astype(np.float32), outcome.terminated)


class SplitGames:
    """Plays half of the games in a second process."""

    def __init__(self, config: Config, seeds: Sequence[int]) -> None:
        self._half = len(seeds) // 2
        self._pipe, far_end = multiprocessing.Pipe()
        multiprocessing.get_context("spawn").Process(
            target=_serve, args=(far_end, config, seeds[self._half :]), daemon=True
        ).start()
        self._here = PeerGames(config, seeds[: self._half])

    def observe(self) -> np.ndarray:
        self._pipe.send(None)
        return np.concatenate([self._here.observe(), self._pipe.recv()])

    def step(self, actions: np.ndarray) -> Stepped:
        self._pipe.send(actions[self._half :])
        halves = self._here.step(actions[: self._half]), self._pipe.recv()
        return Stepped(*map(np.concatenate, zip(*halves, strict=True)))


def _serve(pipe: Connection, config: Config, seeds: Sequence[int]) -> None:
    games = PeerGames(config, seeds)
    with suppress(EOFError):
        while True:
            actions = pipe.recv()
            pipe.send(games.observe() if actions is None else games.step(actions))
