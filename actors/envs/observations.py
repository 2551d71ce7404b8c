"""From what the game shows to what the network sees, and from a decision to key presses."""

import numpy as np

from actors.envs.rules import BIRD_X, PIPE_WIDTH, RAYS
from common.compiling import cached_jit
from common.config import SCREEN_HEIGHT, SCREEN_WIDTH, Config, EnvConfig
from common.extras import check_game_is_installed
from common.spec import Spec

# The (centre, scale) that spreads each value over about -2 to 2 in ordinary flight.
_PIPE_X, _GAP_TOP, _GAP_BOTTOM = (0.5, 4.0), (0.26, 12.0), (0.46, 12.0)
_HEIGHT, _VELOCITY, _ROTATION = (0.35, 12.0), (0.0, 2.0), (0.2, 4.0)
_RANGES = {
    "state12": [_PIPE_X, _GAP_TOP, _GAP_BOTTOM] * 3 + [_HEIGHT, _VELOCITY, _ROTATION],
    "state5": [_HEIGHT, _VELOCITY, (0.1, 6.0), _GAP_TOP, _GAP_BOTTOM],
    "lidar": [(0.6, 3.0)] * RAYS,
}

# As shares of the screen: the bird, and a pipe that it has just left behind.
BIRD_AT, PASSED_AT = BIRD_X / SCREEN_WIDTH, (BIRD_X - PIPE_WIDTH) / SCREEN_WIDTH


def game_spec(config: Config) -> Spec:
    env, flap_chance = config.env, config.explore.flap_chance
    if not env.is_flappy:
        from actors.envs.spaces import other_spec

        return other_spec(env)
    if env.observation == "pixels" or not env.simulated:
        check_game_is_installed()  # now, and not in a worker that has taken seconds to start
    if flap_chance is None:  # about level flight; a fair coin pins the bird to the ceiling
        flap_chance = 0.055 * env.frame_skip
    random_policy = (1 - flap_chance, flap_chance)
    if env.observation == "pixels":
        return Spec(env.size, "uint8", random_policy, scale=(1 / 255,))
    center, scale = zip(*_RANGES[env.observation], strict=True)
    return Spec((len(center),), "float32", random_policy, center, scale)


def frame_actions(config: EnvConfig, action: int) -> list[int]:
    """The action on each frame of one decision."""
    held = config.action_rule == "hold" or not config.is_flappy
    return [action] + [action if held else 0] * (config.frame_skip - 1)


@cached_jit()
def five_values(states: np.ndarray) -> np.ndarray:
    """From rows of 12 values: height, velocity, distance to the next pipe, and its gap's edges."""
    values = np.empty((len(states), 5), states.dtype)
    for row in range(len(states)):
        pipe = 3 if states[row, 0] < PASSED_AT else 0
        values[row, 0], values[row, 1] = states[row, 9], states[row, 10]
        values[row, 2] = states[row, pipe] - BIRD_AT
        values[row, 3], values[row, 4] = states[row, pipe + 1], states[row, pipe + 2]
    return values


class Observer:
    """Preprocesses the observations of one real game, once per decision."""

    def __init__(self, config: EnvConfig) -> None:
        self._config = config
        self._previous_screen: np.ndarray | None = None
        self.input_shape: tuple[int, ...] = (RAYS if config.observation == "lidar" else 12,)
        if config.observation == "pixels":
            from actors.envs.pictures import Preprocessor  # OpenCV and pygame are slow to import

            self._preprocess = Preprocessor(config)
            self.input_shape = (SCREEN_HEIGHT, SCREEN_WIDTH, 3)

    def reset(self) -> None:
        self._previous_screen = None

    def __call__(self, seen: np.ndarray) -> np.ndarray:
        if self._config.observation != "pixels":
            state = seen.astype(np.float32)
            return (
                five_values(state[np.newaxis])[0] if self._config.observation == "state5" else state
            )
        if self._config.frame_max:
            previous, self._previous_screen = self._previous_screen, seen.copy("K")
            seen = seen if previous is None else np.maximum(seen, previous)
        return self._preprocess(seen)
