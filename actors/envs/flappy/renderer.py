"""Draws simulated games directly at the network's input size.

A picture is the empty scene, plus a ready-made strip for each pipe. Only the few pixels around
the bird and along the horizon, where sprites can overlap, are painted anew each time.
"""

import numpy as np

from actors.envs.flappy import physics, rules
from actors.envs.flappy.painting import (
    GROUND_PHASES,
    GROUND_ROW,
    RenderContext,
    bird_sprite,
    compiled,
    compose,
    ground_phase,
    make_context,
    paint,
    shrink,
    touched,
    window_behind,
)
from actors.envs.flappy.pictures import BIRD_SIDE, ScreenPreprocessor, Sprites, load_sprites
from actors.envs.flappy.rules import GAP_HEIGHTS, GAP_STEP, HIGHEST_GAP_TOP, PIPE_SPEED, PIPE_WIDTH
from common.config import SCREEN_HEIGHT, SCREEN_WIDTH, EnvConfig

NO_BIRD_Y = -SCREEN_HEIGHT

# These are OpenCV's weights for converting to gray, out of 2**15.
RED, GREEN, BLUE = np.array([9798, 19235, 3735], np.int32)


class Renderer:
    def __init__(self, config: EnvConfig) -> None:
        *_, left, right = config.crop
        height, width = config.size
        self._preprocessor = ScreenPreprocessor(config)
        self._context = make_context(config, self._preprocessor.subtracted)
        strip_width = min(width, PIPE_WIDTH * width // (right - left) + 2)
        self._scenes = np.empty((GROUND_PHASES, height, width), np.uint8)
        self._strips = np.empty((PIPE_WIDTH + SCREEN_WIDTH, GAP_HEIGHTS, height, strip_width), "u1")
        _prepare(self._context, self._scenes, self._strips)

    def draw(self, games: np.ndarray, indices: np.ndarray) -> np.ndarray:
        pictures = np.empty((len(indices), *self._scenes.shape[1:]), np.uint8)
        _draw(self._context, self._scenes, self._strips, games, indices, pictures)
        return self._preprocessor.threshold(pictures)


@compiled
def _prepare(context: RenderContext, scenes: np.ndarray, strips: np.ndarray) -> None:
    rows = touched(context.rows, 0, SCREEN_HEIGHT)
    all_columns = touched(context.columns, 0, SCREEN_WIDTH)
    bird, no_bird_y = context.sprites.birds[0, 0], np.int64(NO_BIRD_Y)
    pipe_x, gap_top = np.full(1, float(SCREEN_WIDTH)), np.zeros(1, np.int64)
    for phase in range(GROUND_PHASES):
        ground_x = -PIPE_SPEED * phase
        paint(context, scenes[phase], rows, all_columns, pipe_x, gap_top, ground_x, bird, no_bird_y)
    picture = np.empty(scenes.shape[1:], np.uint8)
    for x in range(-PIPE_WIDTH, SCREEN_WIDTH):
        columns = touched(context.columns, x, PIPE_WIDTH)
        for gap in range(GAP_HEIGHTS):
            pipe_x[0], gap_top[0] = x, HIGHEST_GAP_TOP + GAP_STEP * gap
            paint(context, picture, rows, columns, pipe_x, gap_top, ground_x, bird, no_bird_y)
            for row in range(len(picture)):
                for column in range(columns[0], columns[1]):
                    strips[x + PIPE_WIDTH, gap, row, column - columns[0]] = picture[row, column]


@compiled
def _draw(
    context: RenderContext,
    scenes: np.ndarray,
    strips: np.ndarray,
    games: np.ndarray,
    indices: np.ndarray,
    pictures: np.ndarray,
) -> None:
    horizon = touched(context.rows, GROUND_ROW, 0)  # the row, if any, that is both sky and ground
    all_columns = touched(context.columns, 0, SCREEN_WIDTH)
    bird_columns = touched(context.columns, rules.BIRD_X, BIRD_SIDE)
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
                left, right = touched(context.columns, x, PIPE_WIDTH)
                strip = strips[x + PIPE_WIDTH, (gap_top[pipe] - HIGHEST_GAP_TOP) // GAP_STEP]
                for row in range(horizon[0]):
                    for offset in range(right - left):
                        picture[row, np.uint64(left + offset)] = strip[row, offset]

        bird, y, ground_x = bird_sprite(context.sprites, game), int(game["y"]), -PIPE_SPEED * phase
        bird_rows = touched(context.rows, y, BIRD_SIDE)
        paint(context, picture, bird_rows, bird_columns, pipe_x, gap_top, ground_x, bird, y)
        if horizon[0] < horizon[1]:
            paint(context, picture, horizon, all_columns, pipe_x, gap_top, ground_x, bird, y)


class MaxRenderer:
    """Draws the maximum of two screens. That is taken in colour, so both are drawn in full."""

    def __init__(self, config: EnvConfig, games: int) -> None:
        self._preprocessor = ScreenPreprocessor(config)
        self._context = make_context(config, self._preprocessor.subtracted)
        self._sprites = load_sprites(config, in_color=True)
        self._screens = np.empty((2, SCREEN_HEIGHT, SCREEN_WIDTH), np.int32)
        self._pairs = np.zeros((games, 2), physics.GAME)
        """Each game's state at its previous decision and at its latest."""

    def draw(self, games: np.ndarray, indices: np.ndarray) -> np.ndarray:
        latest, pairs = games[indices], self._pairs[indices]
        moved = latest["frames"] != pairs["frames"][:, 1]  # an ended game does not advance
        pairs[moved, 0], pairs[:, 1] = pairs[moved, 1], latest
        new = latest["frames"] == 0
        pairs[new, 0] = latest[new]
        self._pairs[indices] = pairs
        pictures = np.empty((len(indices), *self._preprocessor.subtracted.shape), np.uint8)
        _draw_maxima(self._context, self._sprites, self._screens, pairs, pictures)
        return self._preprocessor.threshold(pictures)


@compiled
def _draw_maxima(
    context: RenderContext,
    sprites: Sprites,
    screens: np.ndarray,
    pairs: np.ndarray,
    pictures: np.ndarray,
) -> None:
    rows, columns = (0, pictures.shape[1]), (0, pictures.shape[2])
    window, gap, canvas = window_behind(context, rows, columns), context.pipe_gap, context.canvas
    for number in range(len(pairs)):
        for moment in range(2):
            game = pairs[number, moment]
            xs, tops = game["pipe_x"], game["gap_top"]
            ground_x = -rules.PIPE_SPEED * ground_phase(game)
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
        shrink(context, pictures[number], rows, columns)
