"""Draws simulated games straight at the network's size.

A picture is the empty scene, plus a ready-made strip for each pipe. Only the few pixels around
the bird and along the horizon, where sprites can overlap, are painted anew each time.
"""

import numpy as np

from actors.envs import rules
from actors.envs.painting import (
    GROUND_PHASES,
    GROUND_ROW,
    Easel,
    bird_sprite,
    compiled,
    ground_phase,
    make_easel,
    paint,
    touched,
)
from actors.envs.pictures import Preprocessor
from actors.envs.rules import GAP_HEIGHTS, GAP_STEP, HIGHEST_GAP_TOP, PIPE_SPEED, PIPE_WIDTH
from actors.envs.sprites import BIRD_SIDE
from common.config import SCREEN_HEIGHT, SCREEN_WIDTH, EnvConfig

NO_BIRD_Y = -SCREEN_HEIGHT


class Renderer:
    def __init__(self, config: EnvConfig) -> None:
        *_, left, right = config.crop
        height, width = config.size
        self._preprocessor = Preprocessor(config)
        self._easel = make_easel(config, self._preprocessor.subtracted)
        strip_width = min(width, PIPE_WIDTH * width // (right - left) + 2)
        self._scenes = np.empty((GROUND_PHASES, height, width), np.uint8)
        self._strips = np.empty((PIPE_WIDTH + SCREEN_WIDTH, GAP_HEIGHTS, height, strip_width), "u1")
        _prepare(self._easel, self._scenes, self._strips)

    def draw(self, games: np.ndarray, indices: np.ndarray) -> np.ndarray:
        pictures = np.empty((len(indices), *self._scenes.shape[1:]), np.uint8)
        _draw(self._easel, self._scenes, self._strips, games, indices, pictures)
        return self._preprocessor.threshold(pictures)


@compiled
def _prepare(easel: Easel, scenes: np.ndarray, strips: np.ndarray) -> None:
    rows, all_columns = (
        touched(easel.rows, 0, SCREEN_HEIGHT),
        touched(easel.columns, 0, SCREEN_WIDTH),
    )
    bird, no_bird_y = easel.sprites.birds[0, 0], np.int64(NO_BIRD_Y)
    pipe_x, gap_top = np.full(1, float(SCREEN_WIDTH)), np.zeros(1, np.int64)
    for phase in range(GROUND_PHASES):
        ground_x = -PIPE_SPEED * phase
        paint(easel, scenes[phase], rows, all_columns, pipe_x, gap_top, ground_x, bird, no_bird_y)
    picture = np.empty(scenes.shape[1:], np.uint8)
    for x in range(-PIPE_WIDTH, SCREEN_WIDTH):
        columns = touched(easel.columns, x, PIPE_WIDTH)
        for gap in range(GAP_HEIGHTS):
            pipe_x[0], gap_top[0] = x, HIGHEST_GAP_TOP + GAP_STEP * gap
            paint(easel, picture, rows, columns, pipe_x, gap_top, ground_x, bird, no_bird_y)
            for row in range(len(picture)):
                for column in range(columns[0], columns[1]):
                    strips[x + PIPE_WIDTH, gap, row, column - columns[0]] = picture[row, column]


@compiled
def _draw(
    easel: Easel,
    scenes: np.ndarray,
    strips: np.ndarray,
    games: np.ndarray,
    indices: np.ndarray,
    pictures: np.ndarray,
) -> None:
    horizon = touched(easel.rows, GROUND_ROW, 0)  # the row, if any, that is both sky and ground
    all_columns = touched(easel.columns, 0, SCREEN_WIDTH)
    bird_columns = touched(easel.columns, rules.BIRD_X, BIRD_SIDE)
    pixels = scenes[0].size
    for number, index in enumerate(indices):
        game, picture = games[index], pictures[number]
        pipe_x, gap_top = game["pipe_x"], game["gap_top"]
        phase = ground_phase(game)
        scene, flat = scenes[phase].reshape(pixels), picture.reshape(pixels)
        for pixel in range(pixels):
            flat[pixel] = scene[pixel]

        for pipe in range(rules.PIPES):
            x = int(pipe_x[pipe])
            if x < SCREEN_WIDTH:
                left, right = touched(easel.columns, x, PIPE_WIDTH)
                strip = strips[x + PIPE_WIDTH, (gap_top[pipe] - HIGHEST_GAP_TOP) // GAP_STEP]
                for row in range(horizon[0]):
                    for offset in range(right - left):
                        picture[row, np.uint64(left + offset)] = strip[row, offset]

        bird, y, ground_x = bird_sprite(easel.sprites, game), int(game["y"]), -PIPE_SPEED * phase
        bird_rows = touched(easel.rows, y, BIRD_SIDE)
        paint(easel, picture, bird_rows, bird_columns, pipe_x, gap_top, ground_x, bird, y)
        if horizon[0] < horizon[1]:
            paint(easel, picture, horizon, all_columns, pipe_x, gap_top, ground_x, bird, y)
