"""The game's 180 rays, compiled. They end on the same whole pixels as pygame's `clipline`."""

import numpy as np

from actors.envs import rules
from actors.envs.rules import GROUND_Y, PIPE_HEIGHT, PIPE_WIDTH, PIPES, RAY_REACH, RAYS
from common.compiling import cached_jit

NOSE_X = rules.BIRD_X + rules.BIRD_WIDTH
GROUND = (0, int(GROUND_Y), rules.GROUND_WIDTH - 1, int(GROUND_Y) + rules.GROUND_HEIGHT - 1)

# Where a ray points, from the bird's steepest climb to its dive.
_ANGLES = np.radians(np.arange(-90 - rules.MAX_DRAWN_ROTATION, RAYS - 90 - rules.MIN_ROTATION))
_ACROSS, _DOWN = RAY_REACH * np.cos(_ANGLES), RAY_REACH * np.sin(_ANGLES)

compiled = cached_jit(error_model="numpy")


@compiled
def _entry(box: tuple[int, int, int, int], x: int, y: int, end_x: int, end_y: int) -> tuple:
    """Whether a line meets the box, and where: its start moves from edge to edge, truncated."""
    left, top, right, bottom = box
    while True:
        beside = max(x, end_x) < left or min(x, end_x) > right
        if beside or max(y, end_y) < top or min(y, end_y) > bottom:
            return False, x, y
        if y < top or y > bottom:
            edge = top if y < top else bottom
            x, y = x + int((end_x - x) * (edge - y) / (end_y - y)), edge
        elif x < left or x > right:
            edge = left if x < left else right
            x, y = edge, y + int((end_y - y) * (edge - x) / (end_x - x))
        else:
            return True, x, y


@compiled
def scan(game: np.void, pipe_gap: int, lengths: np.ndarray) -> None:
    """Writes each ray's length in pixels. The leftmost pipe that it meets counts, or the ground."""
    nose_y = game["y"] + rules.BIRD_HEIGHT / 2
    first_angle = rules.MAX_DRAWN_ROTATION - min(game["rotation"], rules.MAX_DRAWN_ROTATION)
    leftmost = game["pipe_x"].argmin()  # the others follow in a ring
    for ray in range(RAYS):
        x, y = _ACROSS[first_angle + ray] + NOSE_X, _DOWN[first_angle + ray] + nose_y
        line = NOSE_X, int(nose_y), int(x), int(y)
        for place in range(PIPES):
            pipe = (leftmost + place) % PIPES
            left, gap_top = int(game["pipe_x"][pipe]), game["gap_top"][pipe]
            right, gap_bottom = left + PIPE_WIDTH - 1, gap_top + pipe_gap
            hit, hit_x, hit_y = _entry((left, gap_top - PIPE_HEIGHT, right, gap_top - 1), *line)
            if not hit:
                lower = left, gap_bottom, right, gap_bottom + PIPE_HEIGHT - 1
                hit, hit_x, hit_y = _entry(lower, *line)
            if hit:
                break
        if not hit:
            hit, hit_x, hit_y = _entry(GROUND, *line)
        if hit:
            x, y = hit_x, hit_y
        lengths[ray] = np.sqrt((NOSE_X - x) ** 2 + (nose_y - min(y, GROUND_Y)) ** 2)
