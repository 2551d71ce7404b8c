"""The real game, through Gymnasium: the judge of every score."""

from collections.abc import Sequence

import gymnasium
import numpy as np

from actors.envs.gym_games import GymGames
from actors.envs.observations import Observer
from actors.envs.package import make_env, peek_at_screen, peek_at_values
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


class RealGames(GymGames):
    def __init__(self, config: EnvConfig, seeds: Sequence[int]) -> None:
        envs = [make_env(config) for _ in seeds]
        super().__init__(config, seeds, envs, [Observer(config) for _ in seeds])
        self._scores = [0] * len(seeds)

    def reset(self, games: np.ndarray) -> np.ndarray:
        for game in games:
            self._scores[game] = 0
        return super().reset(games)

    def _pipes_and_clearance(self, game: int, values: np.ndarray, info: dict) -> tuple[int, int]:
        if self._config.casts_rays:
            values = peek_at_values(self._envs[game])
        before, self._scores[game] = self._scores[game], info["score"]
        return info["score"] - before, _least_clearance(values)

    def _observe(self, game: int, values: np.ndarray) -> None:
        seen = self._screen(self._envs[game]) if self._config.observation == "pixels" else values
        super()._observe(game, seen)

    def _screen(self, env: gymnasium.Env) -> np.ndarray:
        return peek_at_screen(env, self._config)
