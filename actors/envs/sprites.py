"""The installed game's sprites as arrays, in which -1 is transparent."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from actors.envs import rules
from actors.envs.package import load_surfaces
from common.config import SCREEN_HEIGHT, SCREEN_WIDTH, EnvConfig

import pygame  # isort: skip  (after the package, which silences its banner)

BIRD_SIDE = 42  # holds the bird at any angle
EMPTY_BACKGROUND = 200


class Sprites(NamedTuple):
    background: np.ndarray
    ground: np.ndarray
    upper_pipe: np.ndarray
    lower_pipe: np.ndarray
    birds: np.ndarray
    """By wing position, then by rotation in steps from the lowest."""


def _gray(rgb: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.int16)


def _packed(rgb: np.ndarray) -> np.ndarray:
    return rgb @ np.array([2**16, 2**8, 1], np.int32)


@cache
def load_sprites(config: EnvConfig, in_color: bool = False) -> Sprites:
    """A pixel is a gray level, or in colour 0xRRGGBB."""

    def pixels(surface: pygame.Surface, size: tuple[int, int] | None = None) -> np.ndarray:
        """Lets pygame draw the sprite on black and on white: where those differ, it is clear."""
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
