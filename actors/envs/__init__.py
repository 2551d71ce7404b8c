"""Batches of games: Flappy Bird's package, a compiled simulator of it, or any other environment."""

from collections.abc import Sequence

from actors.envs.games import Games
from common.config import EnvConfig


def make_games(config: EnvConfig, seeds: Sequence[int]) -> Games:
    """One game for each seed. Only the kind that is asked for is imported."""
    if not config.is_flappy:
        from actors.envs.gym_games import GymGames

        return GymGames.of_other_env(config, seeds)
    if config.simulated:
        from actors.envs.simulator import SimulatedGames

        return SimulatedGames(config, seeds)
    from actors.envs.real import RealGames

    return RealGames(config, seeds)
