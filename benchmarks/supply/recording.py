"""Chunks of real play, recorded once, to feed replay with at no cost."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from types import SimpleNamespace
from typing import Any

import numpy as np

from actors.envs import env_spec
from actors.envs.base import StepResult
from actors.envs.flappy.simulator import SimulatedFlappy
from actors.exploration import EpsilonGreedy
from actors.rollout import Rollout, RolloutFragment
from common import layers, settings
from common.config import Config
from common.messages import Chunk, FrameBlock
from tests.helpers import pilot, state_twin

ATARI = {"env.size": 84, "env.stack": 4, "env.crop": "0,404,0,288"}
PICTURES = {"64x16x2": {}, "84x84x4": ATARI}
LARGE_CHUNKS = {"actor.games": 256, "actor.chunk_decisions": 8}  # as when a GPU learns
UNLIMITED = {"replay.band": 2**52}  # neither side waits for the other
STRAY_FLAPS = 0.025  # episodes are then about as long as in training


def pixel_config(picture: str, *layers: layers.Layer) -> Config:
    return settings.from_preset(
        {"learner.device": "cpu"} | LARGE_CHUNKS, PICTURES[picture], *layers
    )


class Piloted(SimulatedFlappy):
    """Flies by a rule, so that no agent has to be trained for a recording."""

    def __init__(self, config: Config) -> None:
        seeds = range(config.actor.games)
        super().__init__(config.env, seeds)
        self._twin = SimulatedFlappy(state_twin(config.env), seeds)
        self._states, self._rng = np.zeros((len(seeds), 12)), np.random.default_rng(0)

    def reset(self, games: np.ndarray) -> np.ndarray:
        self._states[games] = self._twin.reset(games)
        return super().reset(games)

    def step(self, actions: np.ndarray) -> StepResult:
        early = self._states + np.eye(12)[9] * 0.015  # for the skipped frame
        actions = pilot(early) | (self._rng.random(len(self)) < STRAY_FLAPS)
        self._states = self._twin.step(actions).observations
        return super().step(actions)


def record(config: Config, transitions: int) -> list[RolloutFragment]:
    games, rng = config.actor.games, np.random.default_rng(0)
    explorer = EpsilonGreedy(config.explore, env_spec(config), range(games), rng)
    network: Any = SimpleNamespace(predict=lambda stacks: -rng.random((len(stacks), 2)))
    rollout, plays = Rollout(config, Piloted(config), network, explorer, version=0), []
    while sum(len(play.transitions) for play in plays) < transitions:
        for _ in range(config.actor.chunk_decisions):
            rollout.decide()
        plays.append(rollout.cut())
    return plays


def pack(play: RolloutFragment, sequence: int) -> Chunk:
    return Chunk(0, 0, sequence, FrameBlock.pack(play.first_frame, play.frames), *play[2:])


def recorded_chunks(config: Config, transitions: int = 60_000) -> list[Chunk]:
    return [pack(play, number) for number, play in enumerate(record(config, transitions))]


def on_repeat(chunks: list[Chunk], actor: int = 0) -> Iterator[Chunk]:
    """Each time round, as a new incarnation of the actor."""
    for incarnation in count():
        for chunk in chunks:
            yield replace(chunk, actor=actor, incarnation=incarnation)
