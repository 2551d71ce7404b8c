"""Scores a saved agent on seeds that no run trains on or picks its best agent by."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from actors.agent import Agent
from actors.envs.gym_games import GymGames
from actors.flight import Flight, scoring_games
from common.messages import EPISODE
from common.skill import Merit, Returns, Skill

# Enough to share a forward pass, and few enough that each real game gets far.
GAMES_AT_ONCE = {"real": 8, "simulator": 64}
MOST_EPISODES = 10**7


@dataclass(frozen=True)
class Score:
    skill: Merit
    episodes: np.ndarray


def score(
    agent: Agent,
    backend: str,
    seed: int,
    should_stop: Callable[[Merit], bool],
    episodes: int | None = None,
    max_pipes: int = 0,
) -> Score:
    """Plays so many episodes, each in a new game seeded with `seed` plus its number.

    Without a count, a few such games play on until `should_stop`, restarting after each episode.
    In another environment only whole batches of episodes count: those that end first mislead.
    """
    env = agent.config.env.model_copy(update={"backend": backend})
    at_once = GAMES_AT_ONCE["simulator" if env.simulated else "real"]
    endless = episodes is None and env.is_flappy
    seeds = range(seed, seed + (episodes or (at_once if endless else MOST_EPISODES)))
    merit: Any = Skill(0, 0) if env.is_flappy else Returns()
    played = [np.empty(0, EPISODE)]
    for first in range(0, len(seeds), at_once):
        games = scoring_games(env, seeds[first : first + at_once], max_pipes)
        flight = Flight(games, agent.network, env.stack, restart=endless)
        stopped = False
        while flight.playing.any() and not stopped:
            flight.step()
            stopped = should_stop(merit.plus(flight.skill) if env.is_flappy else merit)
        if not env.is_flappy:  # it may own a process or a window
            cast(GymGames, games).close()
        if env.is_flappy or not flight.playing.any():
            merit = merit.plus(flight.skill if env.is_flappy else flight.returns)
            played.append(flight.episodes())
        if stopped:
            break
    return Score(merit, np.concatenate(played))
