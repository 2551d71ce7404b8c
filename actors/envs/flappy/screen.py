"""Draws a simulated game's whole screen in colour, as the real game's `render()` does."""

import numpy as np

from actors.envs.flappy.painting import bird_sprite, compiled, compose, ground_phase
from actors.envs.flappy.pictures import Sprites, load_sprites
from actors.envs.flappy.rules import PIPE_SPEED
from common.config import SCREEN_HEIGHT, SCREEN_WIDTH, EnvConfig


def draw_screen(look: EnvConfig, game: np.void) -> np.ndarray:
    screen = np.empty((SCREEN_HEIGHT, SCREEN_WIDTH, 3), np.uint8)
    canvas = np.empty((SCREEN_HEIGHT, SCREEN_WIDTH), np.int32)
    _draw(screen, canvas, load_sprites(look, in_color=True), look.pipe_gap, game)
    return screen


@compiled
def _draw(
    screen: np.ndarray, canvas: np.ndarray, sprites: Sprites, pipe_gap: int, game: np.void
) -> None:
    window, ground_x = (0, 0, SCREEN_HEIGHT, SCREEN_WIDTH), -PIPE_SPEED * ground_phase(game)
    bird, y = bird_sprite(sprites, game), int(game["y"])
    compose(canvas, window, sprites, pipe_gap, game["pipe_x"], game["gap_top"], ground_x, bird, y)
    for row in range(SCREEN_HEIGHT):
        for column in range(SCREEN_WIDTH):
            for channel in range(3):
                screen[row, column, channel] = np.uint8(canvas[row, column] >> (16 - 8 * channel))
