"""How much faster the simulator is than the real game, on one core, with the presets' batches.

    python -m benchmarks.simulator

Both sides play at random and reset after each death. For the state, the real game is timed bare,
with none of our code around it. The last rows give the share of the simulator's steps a second
that is left through Gymnasium's interfaces.
"""

import itertools
import statistics
import time
from collections.abc import Callable

import gymnasium
import numpy as np

from actors.envs.flappy.gymnasium_env import PRESETS
from actors.envs.flappy.real import make_env
from actors.envs.flappy.simulator import SimulatedFlappy
from benchmarks.rendered import RenderedGames
from common import settings
from common.config import Config

ENV_ID = "flapx:flapx/FlappyBird-v0"
GAMES = 256
RolloutFragment = Callable[[], tuple[int, int]]
"""Plays a little; returns the observations and the frames made."""


def random_actions(config: Config, size: int) -> np.ndarray:
    flaps = np.random.default_rng(0).random((997, size)) < 0.055 * config.env.frame_skip
    return flaps.astype(np.int64)


def batched(config: Config, kind: type, size: int) -> RolloutFragment:
    games = kind(config.env, range(size))
    games.reset(np.arange(size))
    actions = itertools.cycle(random_actions(config, size))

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


def simulator_steps(config: Config, size: int) -> RolloutFragment:
    """The least loop around the simulator. It counts steps, as the next two do."""
    games, actions = SimulatedFlappy(config.env, range(size)), list(random_actions(config, size))
    games.reset(np.arange(size))

    def play() -> tuple[int, int]:
        for batch in actions:
            if len(dead := games.step(batch).terminated.nonzero()[0]):
                games.reset(dead)
        return len(actions) * size, 0

    return play


def vector_steps(config: Config, size: int) -> RolloutFragment:
    envs = gymnasium.make_vec(ENV_ID, size, observation=config.env.observation)
    envs.reset(seed=0)
    actions = list(random_actions(config, size))
    # The step that resets a game plays nothing, so it is not counted.
    resets = sum(envs.step(batch)[2].sum() for batch in actions)

    def play() -> tuple[int, int]:
        for batch in actions:
            envs.step(batch)
        return len(actions) * size - resets, 0

    return play


def single_steps(config: Config, size: int) -> RolloutFragment:
    env = gymnasium.make(ENV_ID, observation=config.env.observation)
    env.reset(seed=0)
    actions = random_actions(config, size).ravel().tolist()

    def play() -> tuple[int, int]:
        for action in actions:
            if env.step(action)[2]:
                env.reset()
        return len(actions), 0

    return play


def rate(play: RolloutFragment, unit: int, seconds: float = 1.0) -> float:
    total, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        total += play()[unit]
    return total / elapsed


def time_gymnasium() -> None:
    for name, kind, size in ("vector", vector_steps, GAMES), ("single", single_steps, 1):
        for observation, preset in PRESETS.items():
            game = {"preset": preset, "env.observation": observation, "env.any_look": False}
            config = settings.from_preset(game)
            plays = simulator_steps(config, size), kind(config, size)
            rounds = [[rate(play, 0, 0.1) for play in plays] for _ in range(9)]
            own, through = (statistics.median(column) for column in zip(*rounds, strict=True))
            share = statistics.median(through / own for own, through in rounds)
            print(
                f"{name} environment, {observation} steps/s: "
                f"simulator {own:,.0f}, Gymnasium {through:,.0f}, share {share:.0%}"
            )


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
        simulated = batched(config, SimulatedFlappy, GAMES)
        rate(simulated, unit, 0.2)  # compiles
        rounds = [(rate(real, unit), rate(simulated, unit)) for _ in range(5)]
        slow, fast = (statistics.median(column) for column in zip(*rounds, strict=True))
        print(f"{name}/s: real {slow:,.0f}, simulator {fast:,.0f}, ratio {fast / slow:.0f}x")
    time_gymnasium()


if __name__ == "__main__":
    main()
