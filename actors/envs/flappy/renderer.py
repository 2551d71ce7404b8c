"""Draws simulated games directly at the network's input size.

A picture is the empty scene, plus a ready-made strip for each pipe. Only the few pixels around
the bird and along the horizon, where sprites can overlap, are painted anew each time.
"""

from collections.abc import Sequence
from functools import lru_cache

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
    """Draws the games' pictures, and gives the games the looks in turn."""

    def __init__(self, looks: Sequence[EnvConfig], games: int) -> None:
        config = looks[0]
        self._size = config.size
        self._preprocessor = ScreenPreprocessor(config)
        self._painters = [
            MaxPainter(look, games) if config.frame_max else Painter(look) for look in looks[:games]
        ]

    def draw(self, games: np.ndarray, indices: np.ndarray) -> np.ndarray:
        pictures = np.empty((len(indices), *self._size), np.uint8)
        looks = indices % len(self._painters)
        for look in set(looks.tolist()):
            self._painters[look].draw(games, indices, np.flatnonzero(looks == look), pictures)
        return self._preprocessor.finish(pictures)


class Painter:
    def __init__(self, look: EnvConfig) -> None:
        self._context = make_context(look)
        self._scenes, self._strips = _scenes_and_strips(
            look.model_copy(update={"bird_color": "yellow"})  # they show no bird
        )

    def draw(
        self, games: np.ndarray, indices: np.ndarray, rows: np.ndarray, pictures: np.ndarray
    ) -> None:
        """For each of `rows`, draws that row's game of `indices` into that row of `pictures`."""
        _draw(self._context, self._scenes, self._strips, games, indices, rows, pictures)


@lru_cache(maxsize=len(rules.BACKGROUNDS) * len(rules.PIPE_COLORS))
def _scenes_and_strips(look: EnvConfig) -> tuple[np.ndarray, np.ndarray]:
    *_, left, right = look.crop
    height, width = look.size
    strip_width = min(width, PIPE_WIDTH * width // (right - left) + 2)
    scenes = np.empty((GROUND_PHASES, height, width), np.uint8)
    strips = np.empty((PIPE_WIDTH + SCREEN_WIDTH, GAP_HEIGHTS, height, strip_width), np.uint8)
    games = np.zeros(1, physics.GAME)
    games["pipe_x"] = SCREEN_WIDTH
    _prepare(make_context(look), scenes, strips, games, np.empty(look.size, np.uint8))
    return scenes, strips


@compiled
def _prepare(
    context: RenderContext,
    scenes: np.ndarray,
    strips: np.ndarray,
    games: np.ndarray,
    picture: np.ndarray,
) -> None:
    """`games` and `picture` are scratch. With a game's types, `paint` is compiled only once."""
    rows = touched(context.rows, 0, SCREEN_HEIGHT)
    all_columns = touched(context.columns, 0, SCREEN_WIDTH)
    bird, no_bird_y = context.sprites.birds[0, 0], np.int64(NO_BIRD_Y)
    pipe_x, gap_top = games[0]["pipe_x"], games[0]["gap_top"]
    for phase in range(GROUND_PHASES):
        ground_x = -PIPE_SPEED * phase
        paint(context, scenes[phase], rows, all_columns, pipe_x, gap_top, ground_x, bird, no_bird_y)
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
    numbers: np.ndarray,
    pictures: np.ndarray,
) -> None:
    horizon = touched(context.rows, GROUND_ROW, 0)  # the row, if any, that is both sky and ground
    all_columns = touched(context.columns, 0, SCREEN_WIDTH)
    bird_columns = touched(context.columns, rules.BIRD_X, BIRD_SIDE)
    pixels = scenes[0].size
    for number in numbers:
        game, picture = games[indices[number]], pictures[number]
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


class MaxPainter:
    """Draws the maximum of two screens. That is taken in colour, so both are drawn in full."""

    def __init__(self, config: EnvConfig, games: int) -> None:
        self._context = make_context(config)
        self._sprites = load_sprites(config, in_color=True)
        self._screens = np.empty((2, SCREEN_HEIGHT, SCREEN_WIDTH), np.int32)
        self._pairs = np.zeros((games, 2), physics.GAME)
        """Each game's state at its previous decision and at its latest."""

    def draw(
        self, games: np.ndarray, indices: np.ndarray, rows: np.ndarray, pictures: np.ndarray
    ) -> None:
        indices = indices[rows]
        latest, pairs = games[indices], self._pairs[indices]
        moved = latest["frames"] != pairs["frames"][:, 1]  # an ended game does not advance
        pairs[moved, 0], pairs[:, 1] = pairs[moved, 1], latest
        new = latest["frames"] == 0
        pairs[new, 0] = latest[new]
        self._pairs[indices] = pairs
        drawn = pictures[rows]
        _draw_maxima(self._context, self._sprites, self._screens, pairs, drawn)
        pictures[rows] = drawn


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
