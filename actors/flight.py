"""Greedy play of many episodes side by side, a decision at a time."""

from collections.abc import Sequence
from math import inf

import numpy as np

from actors.envs import for_scoring, make_games
from actors.envs.games import Games
from actors.episodes import EpisodeTally
from common.config import EnvConfig
from common.messages import EPISODE
from common.networks import QNetwork
from common.skill import OPENING_PIPES, Returns, Skill
from common.stacking import FrameStack

FAIR_DEPTH = 4 * OPENING_PIPES
"""Pipes for each episode under way, from which on a flight can be cut short and judged."""


def scoring_games(config: EnvConfig, seeds: Sequence[int], max_pipes: int = 0) -> Games:
    return make_games(for_scoring(config, max_pipes), seeds)


def games_for(pipes: int, deaths: int, most: int) -> int:
    """How many games a flight with these limits can use, and still take each of them far enough."""
    return max(1, min(most, deaths, pipes // FAIR_DEPTH))


class Flight:
    def __init__(self, games: Games, network: QNetwork, stack: int, episodes: float = inf) -> None:
        """Each game plays an episode, and begins another until so many have begun.

        Stopping once so many have ended would be wrong: the first to end are the shortest.
        """
        self._games = games
        self._network = network
        self._restarts_left = max(0, episodes - len(games))
        self._stacks = FrameStack(games.reset(np.arange(len(games))), stack)
        self._tally = EpisodeTally(len(games))
        self._ended, self._died = [np.empty(0, EPISODE)], [np.empty(0, bool)]
        self.playing = len(games)
        self.pipes = self.deaths = 0

    def step(self) -> None:
        outcome = self._games.step(self._network.predict(self._stacks.stacks()).argmax(axis=1))
        self._stacks.push(outcome.observations)
        self._tally.add(outcome)
        self.pipes += int(outcome.pipes.sum())
        (ended,) = (outcome.died | outcome.cut_off).nonzero()
        if len(ended):
            self._ended.append(self._tally.close(ended))
            self._died.append(outcome.died[ended])
            self.deaths += int(outcome.died.sum())
            again = ended[: int(min(len(ended), self._restarts_left))]
            self._restarts_left -= len(again)
            self.playing -= len(ended) - len(again)
            if len(again):
                self._stacks.restart(again, self._games.reset(again))

    @property
    def is_deep(self) -> bool:
        return self.pipes >= FAIR_DEPTH * self.playing

    def episodes(self) -> tuple[np.ndarray, np.ndarray]:
        """Those that have ended, then those under way; and whether each ended in a death."""
        current = self._tally.current[self._tally.current["frames"] > 0]
        died = np.concatenate([*self._died, np.zeros(len(current), bool)])
        return np.concatenate([*self._ended, current]), died

    def skill(self) -> Skill:
        episodes, died = self.episodes()
        return Skill.estimate(episodes["score"][died], episodes["score"][~died])

    def returns(self) -> Returns:
        return Returns.of(np.concatenate(self._ended)["reward"])
