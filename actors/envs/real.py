"""The real game, through Gymnasium: the judge of every score."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from actors.envs.games import Outcome
from actors.envs.observations import Observer, frame_actions
from actors.envs.package import make_env, peek_at_screen
from actors.envs.physics import clearance
from common.config import FAR, SCREEN_HEIGHT, SCREEN_WIDTH, EnvConfig


def _least_clearance(values: np.ndarray) -> int:
    """From the game's 12 values. Only its first two pipes can be near the bird."""
    state, least = values.tolist(), FAR
    y = round(state[9] * SCREEN_HEIGHT, 6)
    for x, top, bottom in (state[:3], state[3:6]):
        gap = round(top * SCREEN_HEIGHT), round(bottom * SCREEN_HEIGHT)
        least = min(least, clearance(y, round(x * SCREEN_WIDTH, 6), *gap))
    return least


class RealGames:
    def __init__(self, config: EnvConfig, seeds: Sequence[int]) -> None:
        self._config = config
        self._envs = [make_env(config) for _ in seeds]
        self._observers = [Observer(config) for _ in seeds]
        self._unused_seeds = dict(enumerate(seeds))
        self._latest: dict[int, np.ndarray] = {}
        self._scores = [0] * len(seeds)
        self._playing = [False] * len(seeds)

    def __len__(self) -> int:
        return len(self._envs)

    def reset(self, games: np.ndarray) -> np.ndarray:
        for game in games:
            values, _ = self._envs[game].reset(seed=self._unused_seeds.pop(game, None))
            self._observers[game].reset()
            self._observe(game, values)
            self._scores[game], self._playing[game] = 0, True
        return np.stack([self._latest[game] for game in games])

    def step(self, actions: np.ndarray) -> Outcome:
        rows = [self._decide(game, action) for game, action in enumerate(actions.tolist())]
        return Outcome(*(np.array(column) for column in zip(*rows, strict=True)))

    def _decide(self, game: int, action: int) -> tuple[Any, ...]:
        """One row of an Outcome."""
        nearest = FAR
        total, frames, score_before, died, cut_off = 0.0, 0, self._scores[game], False, False
        if self._playing[game]:
            for frame_action in frame_actions(self._config, action):
                values, reward, died, cut_off, info = self._envs[game].step(frame_action)
                total += float(reward)
                frames += 1
                nearest = min(nearest, _least_clearance(values))
                if died or cut_off:
                    self._playing[game] = False
                    break
            self._scores[game] = info["score"]
            self._observe(game, values)
        pipes = self._scores[game] - score_before
        return self._latest[game], total, frames, pipes, died, cut_off, nearest

    def _observe(self, game: int, values: np.ndarray) -> None:
        seen = self._screen(self._envs[game]) if self._config.observation == "pixels" else values
        self._latest[game] = self._observers[game](seen)

    def _screen(self, env: gymnasium.Env) -> np.ndarray:
        return peek_at_screen(env, self._config)
