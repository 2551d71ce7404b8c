"""The constants of flappy-bird-gymnasium 0.4.0, in pixels and frames, with y pointing down."""

from itertools import product

from common.config import SCREEN_HEIGHT, SCREEN_WIDTH, EnvConfig

GROUND_Y = SCREEN_HEIGHT * 0.79
GROUND_WIDTH, GROUND_HEIGHT, GROUND_PERIOD = 336, 112, 48

BIRD_X, BIRD_START_Y = 57, 244
BIRD_WIDTH, BIRD_HEIGHT = 34, 24
FLAP_VELOCITY, MAX_VELOCITY = -9, 10
FLAP_CEILING = -48  # a flap at or above this height is ignored
FLAP_ROTATION, MIN_ROTATION, ROTATION_STEP = 45, -90, 3
MAX_DRAWN_ROTATION = 20
WING_CYCLE = (0, 1, 2, 1)

PIPES = 3
PIPE_WIDTH, PIPE_HEIGHT = 52, 320
PIPE_SPEED = 4
PIPE_REENTRY_X = SCREEN_WIDTH + PIPE_WIDTH + SCREEN_WIDTH * 0.2
GAP_HEIGHTS, HIGHEST_GAP_TOP, GAP_STEP = 8, 100, 10

RAYS, RAY_REACH = 180, 196
TOO_CLOSE, CLOSENESS_REWARD = 32, -0.5  # with lidar on, a shorter ray earns this reward

BACKGROUNDS, PIPE_COLORS = ("day", "night", "none"), ("green", "red")
BIRD_COLORS = ("yellow", "blue", "red")

ALIVE_REWARD, PIPE_REWARD, CEILING_REWARD, DEATH_REWARD = 0.1, 1.0, -0.5, -1.0


def frame_actions(config: EnvConfig, action: int) -> list[int]:
    """A tap flaps on a decision's first frame only, and a hold on all of them."""
    return [action] + [action if config.action_rule == "hold" else 0] * (config.frame_skip - 1)


def every_look(config: EnvConfig) -> list[EnvConfig]:
    """Returns the same game with each combination of bird, pipe colour and background."""
    names = "bird_color", "pipe_color", "background"
    looks = product(BIRD_COLORS, PIPE_COLORS, BACKGROUNDS)
    return [config.model_copy(update=dict(zip(names, look, strict=True))) for look in looks]
