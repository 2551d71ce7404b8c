"""Estimates the memory of a run's networks and games, without making them."""

from math import prod
from typing import NamedTuple

from common.config import BAND_ROWS, Config
from common.spec import Spec

FLOAT_BYTES = 4
LEARNER_COPIES = 16  # three networks and two moments, thrice over while they are saved; a gradient
PLAYER_COPIES = 2  # its network, and the next weights
REAL_SCREEN_BYTES = 1_500_000  # of one real game that draws, with its sprites


class Work(NamedTuple):
    """In bytes."""

    networks: int = 0
    batch: int = 0
    games: int = 0


NO_WORK = Work()


def network_size(config: Config, spec: Spec) -> tuple[int, int]:
    """Its dense layers' weights, and the activations of one sample; unknown for a user's own."""
    pixels, width = prod(spec.shape), config.network.width
    inputs, bands = pixels * config.env.stack, spec.shape[0] // BAND_ROWS * 16
    return {
        "mlp": ((inputs + width) * width, inputs + 2 * width),
        "band-cnn": ((bands + width) * width, inputs + 2 * bands + 4 * width),
        "small-cnn": (pixels // 2 * width, inputs + 2 * pixels + 3 * width),
        "nature-cnn": (pixels * 512, inputs + 4 * pixels + 1024),
    }.get(config.network.kind, (0, inputs))


def estimate_work(config: Config, spec: Spec, actors: int) -> Work:
    """Of the learner, the evaluator and so many actors."""
    weights, activations = (FLOAT_BYTES * count for count in network_size(config, spec))
    env, judges = config.env, config.evaluator.share > 0
    draws = env.is_flappy and not env.simulated and env.observation == "pixels"
    game = 2 * env.stack * spec.frame_bytes + activations + draws * REAL_SCREEN_BYTES
    chunk = 2 * config.actor.chunk_decisions * spec.frame_bytes
    return Work(
        networks=weights * (LEARNER_COPIES + PLAYER_COPIES * (actors + judges)),
        batch=2 * activations * config.learner.batch_size,  # with their gradients
        games=actors * config.actor.games * (game + chunk) + judges * config.evaluator.games * game,
    )
