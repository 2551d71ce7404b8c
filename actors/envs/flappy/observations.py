"""Turns Flappy Bird's observations into the frames that the network sees."""

from typing import Any

import numpy as np

from actors.envs.base import Preprocessor
from actors.envs.flappy.rules import BIRD_X, PIPE_WIDTH, RAYS
from common.compiling import cached_jit
from common.config import SCREEN_HEIGHT, SCREEN_WIDTH, EnvConfig
from common.errors import WrongObservation

# The x positions of the bird and of a pipe that it has just passed, as shares of the screen.
BIRD_AT, PASSED_AT = BIRD_X / SCREEN_WIDTH, (BIRD_X - PIPE_WIDTH) / SCREEN_WIDTH


EXPECTED = {
    "pixels": "env.render() of a game made with render_mode='rgb_array'",
    "lidar": "the 180 rays of a game made with use_lidar=True",
} | dict.fromkeys(("state12", "state5"), "the 12 values of a game made with use_lidar=False")


@cached_jit(allocates=True)
def five_values(states: np.ndarray) -> np.ndarray:
    """Reduces rows of 12 values to height, velocity, next pipe's distance and gap edges."""
    values = np.empty((len(states), 5), states.dtype)
    for row in range(len(states)):
        pipe = 3 if states[row, 0] < PASSED_AT else 0
        values[row, 0], values[row, 1] = states[row, 9], states[row, 10]
        values[row, 2] = states[row, pipe] - BIRD_AT
        values[row, 3], values[row, 4] = states[row, pipe + 1], states[row, pipe + 2]
    return values


class FlappyPreprocessor(Preprocessor):
    """Preprocesses the observations of one real game, once per decision."""

    def __init__(self, config: EnvConfig) -> None:
        self._config = config
        self._previous_screen: np.ndarray | None = None
        self._shape: tuple[int, ...] = (RAYS if config.observation == "lidar" else 12,)
        if config.observation == "pixels":
            # OpenCV and pygame are slow to import.
            from actors.envs.flappy.pictures import ScreenPreprocessor

            self._preprocess = ScreenPreprocessor(config)
            self._shape = (SCREEN_HEIGHT, SCREEN_WIDTH, 3)

    def reset(self) -> None:
        self._previous_screen = None

    def __call__(self, observation: Any, info: dict[str, Any]) -> np.ndarray:
        observation, kind = np.asarray(observation), self._config.observation
        if observation.shape != self._shape or (kind == "pixels" and observation.dtype != np.uint8):
            raise WrongObservation(
                f"this agent takes {EXPECTED[kind]}, "
                f"not {observation.dtype} of shape {observation.shape}"
            )
        if self._config.observation != "pixels":
            state = observation.astype(np.float32)
            return (
                five_values(state[np.newaxis])[0] if self._config.observation == "state5" else state
            )
        if self._config.frame_max:
            previous, self._previous_screen = self._previous_screen, observation.copy("K")
            observation = observation if previous is None else np.maximum(observation, previous)
        return self._preprocess(observation)


def describe_preprocessing(config: EnvConfig) -> tuple[dict[str, Any], list[str]] | None:
    """Returns the constants and steps of `FlappyPreprocessor`, or None if it only casts."""
    if config.observation == "state5":
        return {"bird_x": BIRD_AT, "passed_x": PASSED_AT}, [
            "Let v be the observation as float32, and p be 3 if v[0] < `passed_x`, else 0.",
            "The frame is [v[9], v[10], v[p] - `bird_x`, v[p + 1], v[p + 2]], as float32.",
        ]
    if config.observation != "pixels":
        return None
    from actors.envs.flappy.pictures import SILHOUETTE, ScreenPreprocessor  # slow to import

    backgrounds = ScreenPreprocessor(config).backgrounds.tolist()
    numbers = {
        "frame_max": config.frame_max,
        "crop": config.crop,
        "size": config.size,
        "backgrounds": backgrounds,
        "silhouette": SILHOUETTE * config.shows_silhouettes,
        "threshold": config.threshold,
    }
    resize = "Resize it to `size` (height, width) with cv2.resize and INTER_AREA."
    subtract = [
        "Take its absolute difference from each of `backgrounds`.",
        "Keep the first of those differences that has the most pixels of at most 1.",
    ]
    if config.shows_silhouettes:
        middle = [*subtract, "Set all pixels that are not 0 to `silhouette`.", resize]
    else:
        middle, numbers["background"] = [resize, *subtract], backgrounds[0]
    return numbers, [
        "Take env.render(), which is RGB.",
        "If `frame_max`, take its maximum with the screen of the episode's previous decision.",
        "Cut it to `crop` (top, bottom, left, right), with bottom and right left out.",
        "Make it gray with cv2.cvtColor and COLOR_RGB2GRAY.",
        *middle,
        "If `threshold` is not 0, set pixels of at least that level to 255, and the rest to 0.",
        "That is the frame, as uint8.",
    ]
