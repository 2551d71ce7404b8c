"""Greedy play of many episodes side by side, a decision at a time."""

from collections.abc import Sequence

import numpy as np

from actors.envs import for_scoring, make_games
from actors.envs.games import Games
from actors.episodes import EpisodeTally
from common.config import EnvConfig
from common.networks import QNetwork
from common.skill import Returns, Skill
from common.stacking import FrameStack


def scoring_games(config: EnvConfig, seeds: Sequence[int], max_pipes: int = 0) -> Games:
    return make_games(for_scoring(config, max_pipes), seeds)


class Flight:
    def __init__(self, games: Games, network: QNetwork, stack: int, restart: bool = True) -> None:
        """With `restart`, a new episode follows each that ends; without, a game plays one."""
        self._games = games
        self._network = network
        self._restart = restart
        self._stacks = FrameStack(games.reset(np.arange(len(games))), stack)
        self._tally = EpisodeTally(len(games))
        self._ended: list[np.ndarray] = []
        self.playing = np.ones(len(games), bool)
        self.skill, self.returns = Skill(0, 0), Returns()

    def step(self) -> None:
        outcome = self._games.step(self._network.predict(self._stacks.stacks()).argmax(axis=1))
        self._stacks.push(outcome.observations)
        self._tally.add(outcome)
        self.skill = self.skill.plus(Skill(int(outcome.pipes.sum()), int(outcome.died.sum())))
        ended = np.flatnonzero(outcome.died | outcome.cut_off)
        if len(ended):
            self._ended.append(self._tally.close(ended))
            rewards = self._ended[-1]["reward"]
            new = Returns(len(rewards), float(rewards.sum()), float(rewards @ rewards))
            self.returns = self.returns.plus(new)
            if self._restart:
                self._stacks.restart(ended, self._games.reset(ended))
            else:
                self.playing[ended] = False

    def episodes(self) -> np.ndarray:
        """Those that have ended, then those under way."""
        current = self._tally.current
        return np.concatenate([*self._ended, current[current["frames"] > 0]])
