"""Batches of Flappy Bird games: the real package, and a compiled simulator of it."""

from collections.abc import Sequence

from actors.envs.games import Games
from common.config import EnvConfig


def make_games(config: EnvConfig, seeds: Sequence[int]) -> Games:
    """One game for each seed. Only the kind that is asked for is imported."""
    if config.simulated:
        from actors.envs.simulator import SimulatedGames

        return SimulatedGames(config, seeds)
    from actors.envs.real import RealGames

    return RealGames(config, seeds)
