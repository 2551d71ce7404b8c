"""How much faster the simulator is than the real game, on one core, with the presets' batches.

    python -m benchmarks.simulator

Both sides play at random and reset after each death. For the state, the real game is timed bare,
with none of our code around it.
"""

import itertools
import statistics
import time
from collections.abc import Callable

import numpy as np

from actors.envs.flappy.real import make_env
from actors.envs.flappy.simulator import SimulatedFlappy
from benchmarks.rendered import RenderedGames
from common import settings
from common.config import Config

RolloutFragment = Callable[[], tuple[int, int]]
"""Plays a little; returns the observations and the frames made."""


def batched(config: Config, kind: type, size: int) -> RolloutFragment:
    games = kind(config.env, range(size))
    games.reset(np.arange(size))
    flaps = np.random.default_rng(0).random((997, size)) < 0.055 * config.env.frame_skip
    actions = itertools.cycle(flaps.astype(np.int64))

    def play() -> tuple[int, int]:
        outcome = games.step(next(actions))
        if len(dead := outcome.terminated.nonzero()[0]):
            games.reset(dead)
        return size + len(dead), outcome.frames.sum()

    return play


def bare(config: Config) -> RolloutFragment:
    env = make_env(config.env)
    env.reset(seed=0)
    actions = (np.random.default_rng(0).random(997) < 0.055).astype(int).tolist()

    def play() -> tuple[int, int]:
        for action in actions:
            if env.step(action)[2]:
                env.reset()
        return len(actions), len(actions)

    return play


def rate(play: RolloutFragment, unit: int, seconds: float = 1.0) -> float:
    total, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        total += play()[unit]
    return total / elapsed


def main() -> None:
    pixels, state = (settings.from_preset({"preset": name}) for name in ("pixels", "state"))
    state12 = settings.from_preset({"preset": "state", "env.observation": "state12"})
    lidar = settings.from_preset({"preset": "lidar"})
    for name, unit, real, config in [
        ("pixel observations", 0, batched(pixels, RenderedGames, 4), pixels),
        ("state frames, 12 values", 1, bare(state12), state12),
        ("state frames, 5 values", 1, bare(state), state),
        ("lidar frames", 1, bare(lidar), lidar),
    ]:
        simulated = batched(config, SimulatedFlappy, config.actor.games)
        rate(simulated, unit, 0.2)  # compiles
        rounds = [(rate(real, unit), rate(simulated, unit)) for _ in range(5)]
        slow, fast = (statistics.median(column) for column in zip(*rounds, strict=True))
        print(f"{name}/s: real {slow:,.0f}, simulator {fast:,.0f}, ratio {fast / slow:.0f}x")


if __name__ == "__main__":
    main()
