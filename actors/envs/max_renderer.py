"""Draws the maximum of two screens. It is taken in colour, so both are drawn whole."""

import numpy as np

from actors.envs import physics, rules
from actors.envs.painting import (
    Easel,
    bird_sprite,
    compiled,
    compose,
    ground_phase,
    make_easel,
    shrink,
    window_behind,
)
from actors.envs.pictures import Preprocessor
from actors.envs.sprites import Sprites, load_sprites
from common.config import SCREEN_HEIGHT, SCREEN_WIDTH, EnvConfig

# The shares of gray that OpenCV uses, out of 2**15.
RED, GREEN, BLUE = np.array([9798, 19235, 3735], np.int32)


class MaxRenderer:
    def __init__(self, config: EnvConfig, games: int) -> None:
        self._preprocessor = Preprocessor(config)
        self._easel = make_easel(config, self._preprocessor.subtracted)
        self._sprites = load_sprites(config, in_color=True)
        self._screens = np.empty((2, SCREEN_HEIGHT, SCREEN_WIDTH), np.int32)
        self._pairs = np.zeros((games, 2), physics.GAME)
        """Each game at its previous decision, and at its latest."""

    def draw(self, games: np.ndarray, indices: np.ndarray) -> np.ndarray:
        latest, pairs = games[indices], self._pairs[indices]
        moved = latest["frames"] != pairs["frames"][:, 1]  # one that has ended stands still
        pairs[moved, 0], pairs[:, 1] = pairs[moved, 1], latest
        new = latest["frames"] == 0
        pairs[new, 0] = latest[new]
        self._pairs[indices] = pairs
        pictures = np.empty((len(indices), *self._preprocessor.subtracted.shape), np.uint8)
        _draw(self._easel, self._sprites, self._screens, pairs, pictures)
        return self._preprocessor.threshold(pictures)


@compiled
def _draw(
    easel: Easel, sprites: Sprites, screens: np.ndarray, pairs: np.ndarray, pictures: np.ndarray
) -> None:
    rows, columns = (0, pictures.shape[1]), (0, pictures.shape[2])
    window, gap, canvas = window_behind(easel, rows, columns), easel.pipe_gap, easel.canvas
    for number in range(len(pairs)):
        for moment in range(2):
            game = pairs[number, moment]
            xs, tops, ground_x = (
                game["pipe_x"],
                game["gap_top"],
                -rules.PIPE_SPEED * ground_phase(game),
            )
            bird, y = bird_sprite(sprites, game), int(game["y"])
            compose(screens[moment], window, sprites, gap, xs, tops, ground_x, bird, y)
        for row in range(window[2]):
            for column in range(window[3]):
                before, now = screens[0, row, column], screens[1, row, column]
                red = max(np.uint8(before >> 16), np.uint8(now >> 16))
                green = max(np.uint8(before >> 8), np.uint8(now >> 8))
                blue = max(np.uint8(before), np.uint8(now))
                canvas[row, column] = (
                    np.int32(RED * red + GREEN * green + BLUE * blue + 2**14) >> 15
                )
        shrink(easel, pictures[number], rows, columns)
