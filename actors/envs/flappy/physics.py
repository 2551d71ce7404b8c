"""The game's physics and lidar, compiled. Operations keep the game's order, so floats agree."""

import numpy as np

from actors.envs.flappy import rules
from actors.envs.flappy.rules import (
    BIRD_HEIGHT,
    BIRD_WIDTH,
    BIRD_X,
    GROUND_Y,
    PIPE_HEIGHT,
    PIPE_WIDTH,
    PIPES,
    RAY_REACH,
    RAYS,
)
from common.compiling import cached_jit, inlined
from common.config import FAR, SCREEN_HEIGHT, SCREEN_WIDTH

GAME = np.dtype(
    [
        ("y", "f8"),
        ("pipe_x", "f8", (PIPES,)),
        ("gap_top", "i8", (PIPES,)),
        ("velocity", "i8"),
        ("rotation", "i8"),
        ("score", "i8"),
        ("frames", "i8"),  # counted from the start of this episode
        ("earlier_frames", "i8"),  # the ground's scroll continues across resets
        ("earlier_wingbeats", "i8"),  # the wing cycle continues across resets
        ("gaps_used", "i8"),
        ("playing", "?"),
    ],
    align=True,
)
FRAMES_PER_WINGBEAT = 3
# A decision can use one pre-drawn gap, and the reset after it uses one per pipe.
SPARE_GAPS = 1 + PIPES


NOSE_X = rules.BIRD_X + rules.BIRD_WIDTH
GROUND = (0, int(GROUND_Y), rules.GROUND_WIDTH - 1, int(GROUND_Y) + rules.GROUND_HEIGHT - 1)

# These cover every direction that a ray can take, from the steepest climb to a dive.
_ANGLES = np.radians(np.arange(-90 - rules.MAX_DRAWN_ROTATION, RAYS - 90 - rules.MIN_ROTATION))
_ACROSS, _DOWN = RAY_REACH * np.cos(_ANGLES), RAY_REACH * np.sin(_ANGLES)

compiled = cached_jit(allocates=True, error_model="numpy")


@inlined
def _draw_gap(game: np.void, gaps: np.ndarray, index: int) -> int:
    game["gaps_used"] += 1
    return rules.HIGHEST_GAP_TOP + rules.GAP_STEP * gaps[index, game["gaps_used"] - 1]


@compiled
def reset(
    games: np.ndarray, gaps: np.ndarray, indices: np.ndarray, pipe_gap: int, rays: np.ndarray | None
) -> bool:
    """Resets these games. Returns whether any game is running out of pre-drawn gaps."""
    short_of_gaps = False
    for index in indices:
        game = games[index]
        game["earlier_frames"] += game["frames"]
        game["earlier_wingbeats"] += game["frames"] // FRAMES_PER_WINGBEAT
        game["y"] = rules.BIRD_START_Y
        game["velocity"], game["rotation"] = rules.FLAP_VELOCITY, rules.FLAP_ROTATION
        game["score"], game["frames"], game["playing"] = 0, 0, True
        for pipe in range(PIPES):
            game["pipe_x"][pipe] = SCREEN_WIDTH * (1 + pipe / 2)
            game["gap_top"][pipe] = _draw_gap(game, gaps, index)
        if rays is not None:
            cast_rays(game, pipe_gap, rays[index])
        short_of_gaps |= game["gaps_used"] + SPARE_GAPS > gaps.shape[1]
    return short_of_gaps


@inlined
def _fly(game: np.void, flap: bool) -> None:
    flap &= game["y"] > rules.FLAP_CEILING
    falling = min(game["velocity"] + 1, rules.MAX_VELOCITY)
    tipping = max(game["rotation"] - rules.ROTATION_STEP, rules.MIN_ROTATION)
    game["velocity"] = rules.FLAP_VELOCITY if flap else falling
    game["rotation"] = rules.FLAP_ROTATION if flap else tipping
    game["y"] += min(game["velocity"], rules.GROUND_Y - game["y"] - BIRD_HEIGHT)


@compiled
def clearance(bird_y: float, pipe_x: float, gap_top: int, gap_bottom: int) -> int:
    """Returns how far the hit box could grow before it met this pipe; below 0 is a hit."""
    x, y = int(pipe_x), int(bird_y)
    beside = max(x - BIRD_X - BIRD_WIDTH, BIRD_X - x - PIPE_WIDTH)
    return max(beside, min(y - gap_top, gap_bottom - y - BIRD_HEIGHT))


@compiled
def step(
    games: np.ndarray,
    gaps: np.ndarray,
    actions: np.ndarray,
    settings: tuple[int, int, int, int, int],
    rays: np.ndarray | None,
    rewards: np.ndarray,
    counts: np.ndarray,
    endings: np.ndarray,
) -> bool:
    """Plays one decision in each game. Returns whether any is running out of pre-drawn gaps.

    `rays` has a row for each game. If it is None, numba does not compile the lidar code.
    """
    frame_skip, flap_frames, pipe_gap, score_limit, frame_limit = settings
    short_of_gaps = False
    for index in range(len(games)):
        game = games[index]
        total, frames, pipes, terminated, truncated = 0.0, 0, 0, False, False
        nearest = FAR
        while game["playing"] and frames < frame_skip:
            _fly(game, (actions[index] == 1) & (frames < flap_frames))
            terminated = game["y"] + BIRD_HEIGHT >= rules.GROUND_Y - 1
            scored = False
            for pipe in range(PIPES):
                middle = game["pipe_x"][pipe] + PIPE_WIDTH / 2
                bird_middle = BIRD_X + BIRD_WIDTH / 2
                scored |= (middle <= bird_middle) & (bird_middle < middle + rules.PIPE_SPEED)
                game["pipe_x"][pipe] -= rules.PIPE_SPEED
                if game["pipe_x"][pipe] < -PIPE_WIDTH:
                    game["pipe_x"][pipe] = rules.PIPE_REENTRY_X
                    game["gap_top"][pipe] = _draw_gap(game, gaps, index)
                x, top = game["pipe_x"][pipe], game["gap_top"][pipe]
                nearest = min(nearest, clearance(game["y"], x, top, top + pipe_gap))
            terminated |= nearest < 0

            reward = rules.ALIVE_REWARD
            if rays is not None:
                cast_rays(game, pipe_gap, rays[index])
                reward = rules.CLOSENESS_REWARD if rays[index].min() < rules.TOO_CLOSE else reward
            reward = rules.PIPE_REWARD if scored else reward
            reward = rules.CEILING_REWARD if game["y"] < 0 else reward
            total += rules.DEATH_REWARD if terminated else reward
            frames += 1
            pipes += scored
            game["frames"] += 1
            game["score"] += scored
            truncated = (game["score"] >= score_limit) | (game["frames"] >= frame_limit)
            game["playing"] = not (terminated | truncated)
        rewards[index] = total
        counts[0, index], counts[1, index], counts[2, index] = frames, pipes, nearest
        endings[0, index], endings[1, index] = terminated, truncated
        short_of_gaps |= game["gaps_used"] + SPARE_GAPS > gaps.shape[1]
    return short_of_gaps


@compiled
def observe(games: np.ndarray, indices: np.ndarray, pipe_gap: int, states: np.ndarray) -> None:
    """Writes the game's 12 values: three pipes from left to right, then the bird."""
    for row, index in enumerate(indices):
        game = games[index]
        xs = game["pipe_x"]
        for pipe in range(PIPES):
            column = 3 * ((xs[0] < xs[pipe]) + (xs[1] < xs[pipe]) + (xs[2] < xs[pipe]))
            visible, top = xs[pipe] <= SCREEN_WIDTH, game["gap_top"][pipe]
            states[row, column] = xs[pipe] / SCREEN_WIDTH if visible else 1.0
            states[row, column + 1] = top / SCREEN_HEIGHT if visible else 0.0
            states[row, column + 2] = (top + pipe_gap) / SCREEN_HEIGHT if visible else 1.0
        states[row, 9] = game["y"] / SCREEN_HEIGHT
        states[row, 10] = game["velocity"] / rules.MAX_VELOCITY
        states[row, 11] = game["rotation"] / 90


@compiled
def _entry(box: tuple[int, int, int, int], x: int, y: int, end_x: int, end_y: int) -> tuple:
    """Returns whether and where a line enters the box, clipping it edge by edge in integers."""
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
def cast_rays(game: np.void, pipe_gap: int, lengths: np.ndarray) -> None:
    """Writes each ray's length in pixels, to the leftmost pipe it meets or else the ground."""
    nose_y = game["y"] + rules.BIRD_HEIGHT / 2
    first_angle = rules.MAX_DRAWN_ROTATION - min(game["rotation"], rules.MAX_DRAWN_ROTATION)
    leftmost = game["pipe_x"].argmin()  # the other pipes follow in cyclic order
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
