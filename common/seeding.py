"""Independent random streams, all derived from a run's one seed."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

import numpy as np


class Purpose(IntEnum):
    TRAINING = 1
    SELECTION = 2
    EXPLORATION = 3
    SAMPLING = 4


def generator(seed: int, purpose: Purpose, incarnation: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(purpose, incarnation)))


def within_31_bits(env_seed: int) -> int:
    """Shrinks a seed, as many environments need. Purposes keep separate ranges above 2**29."""
    purpose = env_seed >> 64
    return (purpose << 29) + env_seed % 2**29 if purpose else env_seed


def game_seeds(seed: int, purpose: Purpose, incarnation: int, count: int) -> list[int]:
    """Each purpose has its own range above 2**64, which leaves all smaller seeds for scoring."""
    draws = generator(seed, purpose, incarnation).integers(2**63, size=count)
    return [(purpose << 64) + int(draw) for draw in draws]


@contextmanager
def global_generators_kept() -> Iterator[None]:
    """Puts back the state of `random` and `np.random` on exit."""
    python, numpy = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
