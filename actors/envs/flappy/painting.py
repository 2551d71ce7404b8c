"""Paints any rectangle of the resized picture as the real game and OpenCV would.

It draws just the part of the screen behind that rectangle, and averages it down.
"""

from typing import Any, NamedTuple

import numpy as np

from actors.envs.flappy import rules
from actors.envs.flappy.physics import FRAMES_PER_WINGBEAT
from actors.envs.flappy.pictures import SILHOUETTE, Sprites, load_sprites
from common.compiling import cached_jit, inlined
from common.config import SCREEN_HEIGHT, SCREEN_WIDTH, EnvConfig

GROUND_ROW = int(rules.GROUND_Y)
GROUND_PHASES = rules.GROUND_PERIOD // rules.PIPE_SPEED

FAST: dict[str, Any] = {"error_model": "numpy", "fastmath": True}
compiled = cached_jit(**FAST)


class Axis(NamedTuple):
    """Area resizing along one axis: output i averages the screen from starts[i] to ends[i]."""

    starts: np.ndarray
    ends: np.ndarray
    weights: np.ndarray
    first_touched: np.ndarray
    """For each screen position, the first output that reaches it or lies beyond it."""
    last_touched: np.ndarray
    """For each screen position, one past the last output that starts before it."""


def area_axis(low: int, high: int, outputs: int, screen: int) -> Axis:
    edges = low + np.arange(outputs + 1) * (high - low) / outputs
    starts, ends = np.floor(edges[:-1]).astype(int), np.ceil(edges[1:]).astype(int)
    pixels = starts[:, np.newaxis] + np.arange((ends - starts).max())
    overlap = np.minimum(pixels + 1, edges[1:, None]) - np.maximum(pixels, edges[:-1, None])
    weights = (overlap.clip(0) * outputs / (high - low)).astype(np.float32)
    positions = np.arange(screen + 1)
    first, last = np.searchsorted(ends, positions, "right"), np.searchsorted(starts, positions)
    return Axis(starts, ends, weights, first, last)


class RenderContext(NamedTuple):
    """The sprites, resizing tables and scratch space that painting needs."""

    sprites: Sprites
    rows: Axis
    columns: Axis
    pipe_gap: int
    silhouettes: bool
    canvas: np.ndarray
    line: np.ndarray


def make_context(config: EnvConfig) -> RenderContext:
    top, bottom, left, right = config.crop
    height, width = config.size
    return RenderContext(
        load_sprites(config),
        area_axis(top, bottom, height, SCREEN_HEIGHT),
        area_axis(left, right, width, SCREEN_WIDTH),
        config.pipe_gap,
        config.shows_silhouettes,
        canvas=np.empty((SCREEN_HEIGHT, SCREEN_WIDTH), np.int16),
        line=np.empty(SCREEN_WIDTH, np.float32),
    )


@inlined
def touched(axis: Axis, start: int, length: int) -> tuple[int, int]:
    """Returns the range of outputs that a stretch of the screen contributes to."""
    screen = len(axis.first_touched) - 1
    low, high = min(max(start, 0), screen), min(max(start + length, 0), screen)
    return axis.first_touched[low], axis.last_touched[high]


@inlined
def _blit(canvas: np.ndarray, height: int, width: int, sprite: np.ndarray, y: int, x: int) -> None:
    left, right = max(x, 0), min(x + sprite.shape[1], width)
    if left >= right:
        return
    for row in range(max(y, 0), min(y + sprite.shape[0], height)):
        for offset in range(right - left):
            # Unsigned indices spare numba its wraparound check, which lets the loop vectorise.
            source, target = np.uint64(left - x + offset), np.uint64(left + offset)
            level = sprite[row - y, source]
            canvas[row, target] = level if level >= 0 else canvas[row, target]


@inlined
def compose(
    canvas: np.ndarray,
    window: tuple[int, int, int, int],
    sprites: Sprites,
    pipe_gap: int,
    pipe_x: np.ndarray,
    gap_top: np.ndarray,
    ground_x: int,
    bird: np.ndarray,
    bird_y: int,
) -> None:
    """Draws a window of the screen (top, left, height, width) into the canvas's corner."""
    top, left, height, width = window
    # One loop draws every layer, since each copy of `_blit` would take long to compile.
    for layer in range(-1, 2 * rules.PIPES + 2):
        pipe, is_lower = layer // 2, layer % 2
        if layer < 0:
            sprite, y, x = sprites.background, 0, 0
        elif pipe < rules.PIPES:
            sprite = sprites.lower_pipe if is_lower else sprites.upper_pipe
            y, x = gap_top[pipe] + (pipe_gap if is_lower else -rules.PIPE_HEIGHT), int(pipe_x[pipe])
        elif not is_lower:
            sprite, y, x = sprites.ground, GROUND_ROW, ground_x
        else:
            sprite, y, x = bird, bird_y, rules.BIRD_X
        _blit(canvas, height, width, sprite, y - top, x - left)


@inlined
def window_behind(
    context: RenderContext, rows: tuple[int, int], columns: tuple[int, int]
) -> tuple[int, int, int, int]:
    top, left = context.rows.starts[rows[0]], context.columns.starts[columns[0]]
    bottom, right = context.rows.ends[rows[1] - 1], context.columns.ends[columns[1] - 1]
    return top, left, bottom - top, right - left


@inlined
def shrink(
    context: RenderContext, picture: np.ndarray, rows: tuple[int, int], columns: tuple[int, int]
) -> None:
    """Averages the render context's canvas down into this rectangle of the picture."""
    sprites, down, across, _, silhouettes, canvas, line = context
    top, left, height, width = window_behind(context, rows, columns)
    for y in range(height if silhouettes else 0):
        for x in range(width):
            behind = sprites.background[top + y, np.uint64(left + x)]
            canvas[y, x] = SILHOUETTE * (canvas[y, x] != behind)
    for row in range(rows[0], rows[1]):
        for x in range(width):
            line[x] = 0
        for tap in range(down.ends[row] - down.starts[row]):
            y, weight = down.starts[row] - top + tap, down.weights[row, tap]
            for x in range(width):
                line[x] += weight * np.float32(canvas[y, x])
        for column in range(columns[0], columns[1]):
            level, start = np.float32(0.5), across.starts[column] - left
            for tap in range(across.ends[column] - across.starts[column]):
                level += across.weights[column, tap] * line[np.uint64(start + tap)]
            picture[row, column] = int(level)


@cached_jit(**FAST, no_cpython_wrapper=True)  # Only compiled code calls it.
def paint(
    context: RenderContext,
    picture: np.ndarray,
    rows: tuple[int, int],
    columns: tuple[int, int],
    pipe_x: np.ndarray,
    gap_top: np.ndarray,
    ground_x: int,
    bird: np.ndarray,
    bird_y: int,
) -> None:
    if rows[0] >= rows[1] or columns[0] >= columns[1]:
        return
    window, sprites, gap = window_behind(context, rows, columns), context.sprites, context.pipe_gap
    compose(context.canvas, window, sprites, gap, pipe_x, gap_top, ground_x, bird, bird_y)
    shrink(context, picture, rows, columns)


@inlined
def ground_phase(game: np.void) -> int:
    return (game["earlier_frames"] + game["frames"]) % GROUND_PHASES


@inlined
def bird_sprite(sprites: Sprites, game: np.void) -> np.ndarray:
    beats = game["frames"] // FRAMES_PER_WINGBEAT
    wing = rules.WING_CYCLE[(game["earlier_wingbeats"] + beats - 1) % 4] if beats else 0
    return sprites.birds[wing, (game["rotation"] - rules.MIN_ROTATION) // rules.ROTATION_STEP]
