"""Scores a saved agent on seeds that no run trains on or picks its best agent by."""

from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass
from math import inf

import numpy as np

from actors.agent import Agent
from actors.envs.games import Games
from actors.envs.gym_games import GymGames
from actors.flight import Flight, scoring_games
from common.messages import EPISODE
from common.skill import Interval, Merit, Returns, Skill, interval_of_flights

# Enough to share a forward pass, and few enough that each real game gets far.
GAMES_AT_ONCE = {"real": 8, "simulator": 64}
MOST_EPISODES = 10**7

ShouldStop = Callable[[Merit], bool]
"""Is told the merit so far, at each decision."""


@dataclass(frozen=True)
class Score:
    skill: Merit
    interval: Interval
    episodes: np.ndarray

    def __str__(self) -> str:
        return self.skill.describe(self.interval)


def score(
    agent: Agent,
    backend: str,
    seed: int,
    should_stop: ShouldStop,
    episodes: int | None = None,
    max_pipes: int = 0,
) -> Score:
    """Plays so many episodes, each in a new game seeded with `seed` plus its number.

    Without a count, a few such games play on until `should_stop`, restarting after each episode.
    """
    env = agent.config.env.model_copy(update={"backend": backend})
    at_once = GAMES_AT_ONCE["simulator" if env.simulated else "real"]
    endless = episodes is None and env.is_flappy
    seeds = range(seed, seed + (episodes or (at_once if endless else MOST_EPISODES)))
    batches = (seeds[first : first + at_once] for first in range(0, len(seeds), at_once))
    if not env.is_flappy:
        return _by_reward(agent, batches, should_stop)
    games = (scoring_games(env, batch, max_pipes) for batch in batches)
    return _by_pipes(agent, games, should_stop, endless)


def _by_pipes(
    agent: Agent, batches: Iterable[Games], should_stop: ShouldStop, restart: bool
) -> Score:
    """Every pipe counts, also in an episode that is under way."""
    skill, played, stopped = Skill(0, 0), [], False
    for games in batches:
        flight = Flight(
            games, agent.network, agent.config.env.stack, inf if restart else len(games)
        )
        before = skill
        while flight.playing and not stopped:
            flight.step()
            skill = Skill(before.pipes + flight.pipes, before.deaths + flight.deaths)
            stopped = should_stop(skill)
        played.append(flight.episodes())
        if stopped:
            break
    episodes, died = map(np.concatenate, zip(*played, strict=True))
    scores = episodes["score"]
    return Score(skill, interval_of_flights(scores[died], scores[~died]), episodes)


def _by_reward(agent: Agent, batches: Iterable[range], should_stop: ShouldStop) -> Score:
    """Only whole batches of episodes count: those that end first would mislead."""
    env, returns, played = agent.config.env, Returns(), [np.empty(0, EPISODE)]
    for seeds in batches:
        with closing(GymGames.of_other_env(env, seeds)) as games:  # they may own a process
            flight = Flight(games, agent.network, env.stack, episodes=len(games))
            while flight.playing and not should_stop(returns):
                flight.step()
        if flight.playing:
            break
        returns = returns.plus(flight.returns())
        played.append(flight.episodes()[0])
    return Score(returns, returns.interval, np.concatenate(played))
