"""The real game from the flappy-bird-gymnasium package, behind the interface of the simulator."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle
from typing import Any

import gymnasium
import numpy as np
import pygame

from actors.envs.flappy.observations import FlappyPreprocessor
from actors.envs.flappy.physics import clearance
from actors.envs.flappy.rules import frame_actions
from actors.envs.vector import EnvRunner, GymVectorEnv
from common.config import FAR, SCREEN_HEIGHT, SCREEN_WIDTH, EnvConfig
from common.plugins import require_game


def make_env(config: EnvConfig, render: bool = False) -> gymnasium.Env:
    require_game()  # importing it registers its id
    return gymnasium.make(
        config.id,
        max_episode_steps=config.frame_limit or None,
        disable_env_checker=True,  # the game's values stray outside the space that it declares
        use_lidar=config.casts_rays,
        render_mode="rgb_array" if render or config.observation == "pixels" else None,
        pipe_gap=config.pipe_gap,
        background=None if config.background == "none" else config.background,
        score_limit=config.score_limit or None,
        bird_color=config.bird_color,
        pipe_color=config.pipe_color,
    )


class ScreenReader:
    """A faster `env.render()`, in which the game draws only the crop."""

    def __init__(self, config: EnvConfig) -> None:
        self._crop = config.crop
        self._prepared: set[gymnasium.Env] = set()
        # Like the game's own picture, it lies column by column, which preprocessing expects.
        self._columns = np.zeros((SCREEN_WIDTH, SCREEN_HEIGHT, 3), np.uint8)

    def read(self, env: gymnasium.Env) -> np.ndarray:
        """Returns the screen, black outside the crop. The next call overwrites it."""
        import cv2  # It is slow to import, and only pixels need it.

        game: Any = env.unwrapped
        top, bottom, left, right = self._crop
        if game not in self._prepared:
            self._prepared.add(game)
            game._surface.set_clip((left, top, right - left, bottom - top))
            _convert_scenery(game._images)
        game._draw_surface(show_score=False, show_rays=False)
        rows = np.frombuffer(game._surface.get_buffer(), np.uint8).reshape(SCREEN_HEIGHT, -1, 4)
        columns = cv2.transpose(rows[top:bottom, left:right])
        self._columns[left:right, top:bottom] = cv2.cvtColor(columns, cv2.COLOR_BGRA2RGB)
        return self._columns.swapaxes(0, 1)


def _convert_scenery(images: dict[str, Any]) -> None:
    """Gives the large sprites the screen's pixel format, as the game does only for its window.

    Otherwise each blit converts them anew, which is most of the cost of a frame.
    """

    def converted(sprite: pygame.Surface, flags: int = 0) -> pygame.Surface:
        copy = pygame.Surface(sprite.get_size(), flags, 32)
        copy.blit(sprite, (0, 0))
        return copy

    images["pipe"] = tuple(converted(pipe, pygame.SRCALPHA) for pipe in images["pipe"])
    for name in ("background", "base"):
        images[name] = images[name] and converted(images[name])


def peek_at_values(env: gymnasium.Env) -> np.ndarray:
    """Returns the 12 state values of a lidar game. The agent never sees them."""
    game: Any = env.unwrapped
    return game._get_observation_features()[0]


def _least_clearance(values: np.ndarray) -> int:
    """Takes the game's 12 values, of which only the first two pipes can be near the bird."""
    state, least = values.tolist(), FAR
    y = round(state[9] * SCREEN_HEIGHT, 6)
    for x, top, bottom in (state[:3], state[3:6]):
        gap = round(top * SCREEN_HEIGHT), round(bottom * SCREEN_HEIGHT)
        least = min(least, clearance(y, round(x * SCREEN_WIDTH, 6), *gap))
    return least


class FlappyRunner(EnvRunner):
    def __init__(self, config: EnvConfig, screen: Callable[[gymnasium.Env], np.ndarray]) -> None:
        actions = partial(frame_actions, config)
        super().__init__(config.id, make_env(config), FlappyPreprocessor(config), actions)
        self._config = config
        self._screen = screen
        self._score = 0

    def reset(self, seed: int | None) -> np.ndarray:
        self._score = 0
        return super().reset(seed)

    def _points_and_clearance(self, values: np.ndarray, info: dict) -> tuple[int, int]:
        if self._config.casts_rays:
            values = peek_at_values(self.env)
        before, self._score = self._score, info["score"]
        return info["score"] - before, _least_clearance(values)

    def _observe(self, observation: np.ndarray, info: dict) -> np.ndarray:
        sees_screen = self._config.observation == "pixels"
        return super()._observe(self._screen(self.env) if sees_screen else observation, info)


class RealFlappy(GymVectorEnv):
    def __init__(
        self, config: EnvConfig, seeds: Sequence[int], looks: Sequence[EnvConfig] = ()
    ) -> None:
        self._reader = ScreenReader(config)
        in_turn = cycle(looks or [config])
        super().__init__(config.id, lambda: FlappyRunner(next(in_turn), self._screen), seeds)

    def _screen(self, env: gymnasium.Env) -> np.ndarray:
        return self._reader.read(env)
