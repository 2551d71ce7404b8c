"""Batches of games: Flappy Bird's package, a compiled simulator of it, or any other environment."""

from collections.abc import Sequence

from actors.envs.games import Games
from common.config import EnvConfig


def for_scoring(config: EnvConfig, max_pipes: int = 0) -> EnvConfig:
    """Flappy Bird without the limits of training. Elsewhere the limit is part of the task."""
    if not config.is_flappy:
        return config
    return config.model_copy(update={"score_limit": max_pipes, "frame_limit": 0})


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
