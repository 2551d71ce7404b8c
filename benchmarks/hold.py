"""Shows that holding an action for 4 frames caps the score. About a minute.

    python -m benchmarks.hold

It tries every sequence of actions, knowing all the pipes to come, so no player can do better. The
real game then replays the best flight. No agent ever sees any of this.
"""

from itertools import product
from statistics import fmean

import numpy as np

from actors.envs.flappy import physics, rules
from actors.envs.flappy.real import RealFlappy
from actors.envs.flappy.rules import frame_actions
from common.config import EnvConfig

SEEDS, MOST_PIPES = range(200), 30


def best_flight(env: EnvConfig, seed: int) -> tuple[int, np.ndarray]:
    """The highest score that there is, and the decisions that reach it."""
    gaps = np.random.default_rng(seed).integers(rules.GAP_HEIGHTS, size=(1, MOST_PIPES + 8))
    birds, flights = np.zeros(1, physics.GAME), np.zeros((1, 0), np.int8)
    physics.reset(birds, gaps, np.arange(1), env.pipe_gap, None)
    settings = env.frame_skip, sum(frame_actions(env, 1)), env.pipe_gap, MOST_PIPES, 2**62
    while True:
        actions = np.tile(np.int8([0, 1]), len(birds))
        birds, flights = birds.repeat(2), np.column_stack([flights.repeat(2, axis=0), actions])
        size = len(birds)
        unused = np.empty(size), np.empty((3, size), np.int64), np.empty((2, size), np.bool_)
        physics.step(birds, gaps.repeat(size, axis=0), actions, settings, None, *unused)
        if not (alive := np.flatnonzero(birds["playing"])).size:
            return int(birds["score"].max()), flights[birds["score"].argmax()]
        # Birds of the same height and speed have the same future.
        _, distinct = np.unique((birds["y"] * 100 + birds["velocity"])[alive], return_index=True)
        birds, flights = birds[alive[distinct]], flights[alive[distinct]]


def real_score(env: EnvConfig, seed: int, flight: np.ndarray) -> int:
    game = RealFlappy(env, [seed])
    game.reset(np.arange(1))
    return sum(int(game.step(action).points[0]) for action in flight[:, np.newaxis])


def rise(env: EnvConfig) -> int:
    """Pixels that one decision to flap lifts the bird."""
    speed = -rules.FLAP_VELOCITY
    return speed * sum(frame_actions(env, 1)) + sum(range(speed))


def main() -> None:
    print(f"skip  rule  rise  room  best score over {len(SEEDS)} seeds, up to {MOST_PIPES}")
    for skip, rule in [*product((4, 3, 2), ["hold"]), (4, "tap")]:
        env = EnvConfig(observation="state12", frame_skip=skip, action_rule=rule)
        scores = []
        for seed in SEEDS:
            score, flight = best_flight(env, seed)
            if real_score(env, seed, flight) != score:
                raise SystemExit(f"the real game disagrees on seed {seed}")
            scores.append(score)
        room = env.pipe_gap - rules.BIRD_HEIGHT - rise(env)
        print(
            f"{skip:4}  {rule:4}  {rise(env):4}  {room:4}  "
            f"mean {fmean(scores):.1f}, from {min(scores)} to {max(scores)}",
            flush=True,
        )


if __name__ == "__main__":
    main()
