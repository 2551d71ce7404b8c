"""The installed game's sprites as arrays, and the preprocessing of its screen with OpenCV."""

from functools import cache
from typing import Any, NamedTuple

import cv2
import numpy as np
import pygame

from actors.envs.flappy import rules
from common.compiling import cached_jit, inlined
from common.config import SCREEN_HEIGHT, SCREEN_WIDTH, EnvConfig
from common.plugins import require_game

BIRD_SIDE = 42  # a square of this side holds the bird at any angle
EMPTY_BACKGROUND = 200
SILHOUETTE = 127  # at 255, the band CNN learns less steadily
SAME_GRAY = 1  # resizing can round a level either way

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


def load_sprites(config: EnvConfig, in_color: bool = False) -> Sprites:
    """Each pixel is a gray level, or 0xRRGGBB if `in_color`, or -1 if transparent."""
    # The parts are cached apart, since many looks share each.
    scenery = _scenery(
        EnvConfig(background=config.background, pipe_color=config.pipe_color), in_color
    )
    return Sprites._make([*scenery, _birds(EnvConfig(bird_color=config.bird_color), in_color)])


@cache
def _scenery(look: EnvConfig, in_color: bool) -> list[np.ndarray]:
    surfaces = load_surfaces(look)
    if (background := surfaces["background"]) is None:
        background = pygame.Surface((SCREEN_WIDTH, SCREEN_HEIGHT))
        background.fill([EMPTY_BACKGROUND] * 3)
    parts = background, surfaces["base"], *surfaces["pipe"]
    return [_pixels(part, part.get_size(), in_color) for part in parts]


@cache
def _birds(look: EnvConfig, in_color: bool) -> np.ndarray:
    rotations = range(rules.MIN_ROTATION, rules.FLAP_ROTATION + 1, rules.ROTATION_STEP)
    angles = [min(rotation, rules.MAX_DRAWN_ROTATION) for rotation in rotations]
    size = BIRD_SIDE, BIRD_SIDE
    return np.array(
        [
            [_pixels(pygame.transform.rotate(wing, angle), size, in_color) for angle in angles]
            for wing in load_surfaces(look)["player"]
        ]
    )


def _pixels(surface: pygame.Surface, size: tuple[int, int], in_color: bool) -> np.ndarray:
    """Draws the sprite on black and on white; it is transparent where the two differ."""
    drawn = []
    for color in ("black", "white"):
        canvas = pygame.Surface(size)
        canvas.fill(color)
        canvas.blit(surface, (0, 0))
        rgb = np.ascontiguousarray(pygame.surfarray.array3d(canvas).swapaxes(0, 1))
        drawn.append(_packed(rgb) if in_color else _gray(rgb))
    return np.where(drawn[0] == drawn[1], drawn[0], -1)


class ScreenPreprocessor:
    def __init__(self, config: EnvConfig) -> None:
        self._config = config
        top, bottom, left, right = config.crop
        self._crop = np.s_[top:bottom, left:right]
        self.backgrounds = np.zeros((1, *config.size), np.uint8)
        """The empty scenes that a picture may show. The first is that of `env.background`."""
        if config.subtract_background:
            names = dict.fromkeys([config.background, *rules.BACKGROUNDS * config.any_look])
            looks = (config.model_copy(update={"background": name}) for name in names)
            empty = (load_sprites(look).background[self._crop].astype("u1") for look in looks)
            self.backgrounds = np.stack(
                [*(empty if config.silhouettes else map(self._shrink, empty))]
            )

    def __call__(self, screen: np.ndarray) -> np.ndarray:
        # The game's screen is a transposed view, which OpenCV would first copy, slowly.
        gray = cv2.transpose(cv2.cvtColor(screen[self._crop].swapaxes(0, 1), cv2.COLOR_RGB2GRAY))
        if self._config.shows_silhouettes:
            self._subtract(gray)
            gray = (gray > 0) * np.uint8(SILHOUETTE)
        return self.finish(self._shrink(gray)[np.newaxis])[0]

    def finish(self, pictures: np.ndarray) -> np.ndarray:
        """Takes the steps that follow the resizing. It may overwrite the pictures."""
        if self._config.subtract_background and not self._config.silhouettes:
            self._subtract(pictures)
        level = self._config.threshold
        return (pictures >= level) * np.uint8(255) if level else pictures

    def _subtract(self, pictures: np.ndarray) -> None:
        pixels = self.backgrounds[0].size
        _subtract_nearest(pictures.reshape(-1, pixels), self.backgrounds.reshape(-1, pixels))

    def _shrink(self, gray: np.ndarray) -> np.ndarray:
        size = self._config.size[::-1]  # OpenCV puts the width first
        return cv2.resize(gray, size, interpolation=cv2.INTER_AREA)


@cached_jit()
def _subtract_nearest(pictures: np.ndarray, backgrounds: np.ndarray) -> None:
    """Leaves each picture's difference from the background that most of its pixels match."""
    for row in range(len(pictures)):
        picture, nearest, most = pictures[row], 0, -1
        for candidate in range(len(backgrounds) if len(backgrounds) > 1 else 0):
            background, matches = backgrounds[candidate], np.int32(0)
            for pixel in range(len(picture)):
                matches += np.int32(_distance(picture[pixel], background[pixel]) <= SAME_GRAY)
            if matches > most:
                nearest, most = candidate, int(matches)
        background = backgrounds[nearest]
        for pixel in range(len(picture)):
            picture[pixel] = _distance(picture[pixel], background[pixel])


@inlined
def _distance(first: np.uint8, second: np.uint8) -> np.uint8:
    return np.uint8(max(first, second) - min(first, second))
