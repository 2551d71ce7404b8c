"""The `image` observation, which turns a picture gray and resizes it, as is usual for Atari."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box

from actors.envs.base import Preprocessor, require_finite
from actors.envs.spaces import is_bounded
from common.errors import WrongObservation
from common.spec import Spec

CHANNELS = (1, 3, 4)
LEAST_SIDE, LARGEST_DEFAULT_SIDE = 16, 84


def channel_axis(shape: tuple[int, ...]) -> int | None:
    """Returns an image's channel axis, trying the last and then the first, or None."""
    return next((axis for axis in (2, 0) if len(shape) == 3 and shape[axis] in CHANNELS), None)


def picture_sides(space: Any) -> tuple[int, ...] | None:
    if not isinstance(space, Box):
        return None
    channels = channel_axis(space.shape)
    sides = tuple(side for axis, side in enumerate(space.shape) if axis != channels)
    is_picture = len(sides) == 2 and min(sides) >= LEAST_SIDE and is_bounded(space).all()
    return sides if is_picture else None


def default_size(sides: tuple[int, ...]) -> list[int]:
    """At any other size, the CNNs' strides would leave the last rows and columns unseen."""
    return [min(side + (4 - side) % 8, LARGEST_DEFAULT_SIDE) for side in sides]


class GrayPreprocessor(Preprocessor):
    def __init__(self, spec: Spec, env_id: str) -> None:
        self._spec = spec
        self._env_id = env_id

    def __call__(self, observation: Any, info: dict[str, Any]) -> np.ndarray:
        import cv2

        image, (low, high) = np.asarray(observation), self._spec.levels
        if image.shape != self._spec.source_shape:
            raise WrongObservation(
                f"env.id: {self._env_id} declares an observation of shape "
                f"{self._spec.source_shape}, but it has the shape {image.shape}"
            )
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
    """Returns the constants and steps that `GrayPreprocessor` applies."""
    axis = channel_axis(spec.source_shape)
    return {"levels": spec.levels, "channel_axis": axis, "size": spec.shape}, [
        "Map the observation's `levels` (low, high) to 0 to 255, then round and clip to uint8.",
        "If it has a `channel_axis`, make it gray: 3 channels with cv2.cvtColor and "
        "COLOR_RGB2GRAY, any other number by their mean, rounded down.",
        "Resize it to `size` (height, width) with cv2.resize and INTER_AREA.",
        "That is the frame, as uint8.",
    ]
