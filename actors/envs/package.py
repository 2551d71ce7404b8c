"""Makes the environment of the game's package, and reads its screen and sprites."""

import os
from typing import Any

import gymnasium
import numpy as np

from actors.envs.spaces import make_other_env
from common.config import EnvConfig
from common.extras import require_game

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")

from pygame.surfarray import pixels3d


def _looks(config: EnvConfig) -> dict[str, str]:
    return {"bird_color": config.bird_color, "pipe_color": config.pipe_color}


def _background(config: EnvConfig) -> str | None:
    return None if config.background == "none" else config.background


def make_env(config: EnvConfig, render: bool = False) -> gymnasium.Env:
    if not config.is_flappy:
        return make_other_env(config.id, config.frame_limit, render)
    require_game()  # importing it registers its id
    return gymnasium.make(
        config.id,
        max_episode_steps=config.frame_limit or None,
        disable_env_checker=True,  # the game's values stray outside the space that it declares
        use_lidar=config.casts_rays,
        render_mode="rgb_array" if render or config.observation == "pixels" else None,
        pipe_gap=config.pipe_gap,
        background=_background(config),
        score_limit=config.score_limit or None,
        **_looks(config),
    )


def peek_at_screen(env: gymnasium.Env, config: EnvConfig) -> np.ndarray:
    """`env.render()`, several times as fast: the game draws only the crop, and nothing is copied.

    The array must be dropped before the next call, since it locks the game's surface.
    """
    game: Any = env.unwrapped
    top, bottom, left, right = config.crop
    game._surface.set_clip((left, top, right - left, bottom - top))
    game._draw_surface(show_score=False, show_rays=False)
    return pixels3d(game._surface).swapaxes(0, 1)


def peek_at_values(env: gymnasium.Env) -> np.ndarray:
    """The 12 values of a game that shows its rays instead. The agent never sees them."""
    game: Any = env.unwrapped
    return game._get_observation_features()[0]


def load_surfaces(config: EnvConfig) -> dict[str, Any]:
    load_images = require_game().envs.utils.load_images
    return load_images(convert=False, bg_type=_background(config), **_looks(config))
