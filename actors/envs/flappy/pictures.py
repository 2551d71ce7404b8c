"""The installed game's sprites as arrays, and the preprocessing of its screen with OpenCV."""

from functools import cache
from typing import Any, NamedTuple

import cv2
import numpy as np
import pygame

from actors.envs.flappy import rules
from common.config import SCREEN_HEIGHT, SCREEN_WIDTH, EnvConfig
from common.plugins import require_game

BIRD_SIDE = 42  # a square of this side holds the bird at any angle
EMPTY_BACKGROUND = 200

cv2.setNumThreads(1)  # each worker has one core


class Sprites(NamedTuple):
    background: np.ndarray
    ground: np.ndarray
    upper_pipe: np.ndarray
    lower_pipe: np.ndarray
    birds: np.ndarray
    """Indexed by wing position, then by rotation in steps from the lowest."""


def load_surfaces(config: EnvConfig) -> dict[str, Any]:
    return require_game().envs.utils.load_images(
        convert=False,
        bg_type=None if config.background == "none" else config.background,
        bird_color=config.bird_color,
        pipe_color=config.pipe_color,
    )


def _gray(rgb: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.int16)


def _packed(rgb: np.ndarray) -> np.ndarray:
    return rgb @ np.array([2**16, 2**8, 1], np.int32)


@cache
def load_sprites(config: EnvConfig, in_color: bool = False) -> Sprites:
    """Each pixel is a gray level, or 0xRRGGBB if `in_color`, or -1 if transparent."""

    def pixels(surface: pygame.Surface, size: tuple[int, int] | None = None) -> np.ndarray:
        """Draws the sprite on black and on white; it is transparent where the two differ."""
        drawn = []
        for color in ("black", "white"):
            canvas = pygame.Surface(size or surface.get_size())
            canvas.fill(color)
            canvas.blit(surface, (0, 0))
            rgb = np.ascontiguousarray(pygame.surfarray.array3d(canvas).swapaxes(0, 1))
            drawn.append(_packed(rgb) if in_color else _gray(rgb))
        return np.where(drawn[0] == drawn[1], drawn[0], -1)

    surfaces = load_surfaces(config)
    rotations = range(rules.MIN_ROTATION, rules.FLAP_ROTATION + 1, rules.ROTATION_STEP)
    angles = [min(rotation, rules.MAX_DRAWN_ROTATION) for rotation in rotations]
    birds = [
        [pixels(pygame.transform.rotate(wing, angle), (BIRD_SIDE, BIRD_SIDE)) for angle in angles]
        for wing in surfaces["player"]
    ]
    if (background := surfaces["background"]) is None:
        background = pygame.Surface((SCREEN_WIDTH, SCREEN_HEIGHT))
        background.fill([EMPTY_BACKGROUND] * 3)
    scenery = background, surfaces["base"], *surfaces["pipe"]
    return Sprites._make([*map(pixels, scenery), np.array(birds)])


class ScreenPreprocessor:
    def __init__(self, config: EnvConfig) -> None:
        self._config = config
        top, bottom, left, right = config.crop
        self._crop = np.s_[top:bottom, left:right]
        self.subtracted = np.zeros(config.size, np.uint8)
        if config.subtract_background:
            self.subtracted = self._shrink(load_sprites(config).background[self._crop].astype("u1"))

    def __call__(self, screen: np.ndarray) -> np.ndarray:
        # The game's screen is a transposed view, which OpenCV would first copy, slowly.
        gray = cv2.transpose(cv2.cvtColor(screen[self._crop].swapaxes(0, 1), cv2.COLOR_RGB2GRAY))
        return self.threshold(cv2.absdiff(self._shrink(gray), self.subtracted))

    def threshold(self, pictures: np.ndarray) -> np.ndarray:
        level = self._config.threshold
        return (pictures >= level) * np.uint8(255) if level else pictures

    def _shrink(self, gray: np.ndarray) -> np.ndarray:
        size = self._config.size[::-1]  # OpenCV puts the width first
        return cv2.resize(gray, size, interpolation=cv2.INTER_AREA)
