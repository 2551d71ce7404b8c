"""Makes a Gymnasium environment, derives a spec from its spaces and preprocesses observations."""

from functools import cache
from math import prod
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete
from gymnasium.wrappers import TimeLimit

from actors.envs.base import require_finite
from actors.envs.calls import EnvCall
from common import plugins
from common.config import EnvConfig
from common.errors import InputError, last_line
from common.spec import Spec

CHANNELS = (1, 3, 4)
LEAST_SIDE, LARGEST_DEFAULT_SIDE = 16, 84  # a smaller grid is treated as a vector
MOST_VALUES, MOST_ACTIONS = 65_536, 4096
UNBOUNDED = 1e6  # many spaces give the largest float for "no bound"
LONGEST_EPISODE = 10_000  # the frame limit for an environment that sets none


def make_gym_env(env_id: str, frame_limit: int = 0, render: bool = False) -> gymnasium.Env:
    options: dict[str, Any] = {"render_mode": "rgb_array"} if render else {}
    with EnvCall(env_id):
        if plugins.is_own(env_id):
            plugins.import_own(env_id, "env.id")
        try:
            env = gymnasium.make(env_id, frame_limit or None, disable_env_checker=True, **options)
        except Exception as error:
            raise InputError(f"env.id: cannot make {env_id!r}: {last_line(error)}") from error
    return env if env.spec and env.spec.max_episode_steps else TimeLimit(env, LONGEST_EPISODE)


@cache
def _spaces(env_id: str) -> tuple[Box, Discrete]:
    with make_gym_env(env_id) as env:
        space, actions = env.observation_space, env.action_space
    if not isinstance(actions, Discrete):
        raise InputError(
            f"env.id: {env_id} has a {type(actions).__name__} action space; "
            "Q-learning needs a Discrete one"
        )
    if not isinstance(space, Box):
        raise InputError(
            f"env.id: {env_id} has a {type(space).__name__} observation space; it needs a Box of "
            "values or pixels, as gymnasium.wrappers.FlattenObservation makes"
        )
    if actions.n > MOST_ACTIONS:
        raise InputError(f"env.id: {env_id} has {actions.n:,} actions, over {MOST_ACTIONS:,}")
    return space, actions


def _is_bounded(space: Box) -> np.ndarray:
    low, high = space.low.astype(float), space.high.astype(float)
    return (low > -UNBOUNDED) & (high < UNBOUNDED) & (low < high)


def channel_axis(shape: tuple[int, ...]) -> int | None:
    """Returns an image's channel axis, trying the last and then the first, or None."""
    return next((axis for axis in (2, 0) if len(shape) == 3 and shape[axis] in CHANNELS), None)


def _picture_sides(space: Box) -> tuple[int, ...] | None:
    channels = channel_axis(space.shape)
    sides = tuple(side for axis, side in enumerate(space.shape) if axis != channels)
    is_picture = len(sides) == 2 and min(sides) >= LEAST_SIDE and _is_bounded(space).all()
    return sides if is_picture else None


def suitable_settings(env_id: str) -> dict[str, Any]:
    if (sides := _picture_sides(_spaces(env_id)[0])) is None:
        return {"preset": "vector"}
    # At any other size, the CNNs' strides would leave the last rows and columns unseen.
    size = [min(side + (4 - side) % 8, LARGEST_DEFAULT_SIDE) for side in sides]
    return {"preset": "image", "env.size": size}


def gym_spec(config: EnvConfig) -> Spec:
    space, actions = _spaces(config.id)
    policy = (1 / int(actions.n),) * int(actions.n)
    source: dict[str, Any] = {"source_shape": space.shape, "first_action": int(actions.start)}
    if config.observation == "image":
        if _picture_sides(space) is None:
            raise InputError(
                f"env.observation: {config.id} shows no image, but {space.shape} values"
            )
        levels = float(space.low.min()), float(space.high.max())
        return Spec(config.size, "uint8", policy, scale=(1 / 255,), levels=levels, **source)
    if not 0 < prod(space.shape) <= MOST_VALUES:
        raise InputError(
            f"env.id: {config.id} shows a Box of shape {space.shape}, which is neither a bounded "
            f"image nor 1 to {MOST_VALUES:,} values"
        )
    # A bounded value is scaled to the range -2 to 2; an unbounded one is left as it is.
    bounded = _is_bounded(space).ravel()
    low, high = (
        np.where(bounded, bound.ravel().astype(float), neutral)
        for bound, neutral in ((space.low, -2), (space.high, 2))
    )
    center, scale = ((low + high) / 2).tolist(), (4 / (high - low)).tolist()
    return Spec((len(center),), "float32", policy, tuple(center), tuple(scale), **source)


class GymPreprocessor:
    """Flattens a vector, or converts an image to gray and resizes it."""

    def __init__(self, spec: Spec, env_id: str) -> None:
        self._spec = spec
        self._env_id = env_id
        self._shape = spec.source_shape or spec.shape
        self.expected = f"an observation of {env_id}, of shape {self._shape}"

    def accepts(self, observation: np.ndarray) -> bool:
        return observation.shape == self._shape

    def reset(self) -> None:
        """Does nothing, since it keeps no state."""

    def __call__(self, observation: np.ndarray) -> np.ndarray:
        if self._spec.dtype == "float32":
            if getattr(observation, "dtype", None) == np.float32:
                return observation.flatten()
            with np.errstate(over="ignore"):  # the caller rejects values that overflow to infinity
                return np.array(observation, np.float32).ravel()
        import cv2

        image, (low, high) = np.asarray(observation), self._spec.levels
        if image.dtype != np.uint8 or (low, high) != (0, 255):
            require_finite(image, self._env_id)  # the cast to bytes would turn NaN into black
            levels = (image.clip(low, high).astype(np.float32) - low) * (255 / (high - low))
            image = levels.round().astype(np.uint8)
        if (axis := channel_axis(image.shape)) is not None:
            image = np.moveaxis(image, axis, 2)
            # Four channels are as likely a stack of frames as a picture with alpha.
            is_rgb = image.shape[2] == 3
            image = (
                cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if is_rgb else image.mean(2).astype("u1")
            )
        return cv2.resize(image, self._spec.shape[::-1], interpolation=cv2.INTER_AREA)


def describe_image_preprocessing(spec: Spec) -> tuple[dict[str, Any], list[str]]:
    """Returns the constants and steps that `GymPreprocessor` applies to an image."""
    axis = channel_axis(spec.source_shape)
    return {"levels": spec.levels, "channel_axis": axis, "size": spec.shape}, [
        "Map the observation's `levels` (low, high) to 0 to 255, then round and clip to uint8.",
        "If it has a `channel_axis`, make it gray: 3 channels with cv2.cvtColor and "
        "COLOR_RGB2GRAY, any other number by their mean, rounded down.",
        "Resize it to `size` (height, width) with cv2.resize and INTER_AREA.",
        "That is the frame, as uint8.",
    ]
