"""Scores a saved agent on seeds that no run trains on or picks its best agent by."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from actors.agent import Agent
from actors.flight import Flight, scoring_games
from common.skill import Skill

# Enough to share a forward pass, and few enough that each real game gets far.
GAMES_AT_ONCE = {"real": 8, "simulator": 64}


@dataclass(frozen=True)
class Score:
    skill: Skill
    episodes: np.ndarray


def score(
    agent: Agent,
    backend: str,
    seed: int,
    should_stop: Callable[[Skill], bool],
    episodes: int | None = None,
    max_pipes: int = 0,
) -> Score:
    """Plays so many episodes, each in a new game seeded with `seed` plus its number.

    Without a count, a few such games play on until `should_stop`, restarting after each episode.
    """
    env = agent.config.env.model_copy(update={"backend": backend})
    at_once = GAMES_AT_ONCE["simulator" if env.simulated else "real"]
    seeds = range(seed, seed + (episodes or at_once))
    earlier, played = Skill(0, 0), []
    for first in range(0, len(seeds), at_once):
        games = scoring_games(env, seeds[first : first + at_once], max_pipes)
        flight = Flight(games, agent.network, env.stack, restart=episodes is None)
        stopped = False
        while flight.playing.any() and not stopped:
            flight.step()
            stopped = should_stop(earlier.plus(flight.skill))
        earlier = earlier.plus(flight.skill)
        played.append(flight.episodes())
        if stopped:
            break
    return Score(earlier, np.concatenate(played))
