"""Lays any Gymnasium observation out as one flat frame, and numbers the actions of any space."""

import zlib
from collections.abc import Iterator
from dataclasses import asdict
from functools import reduce
from math import prod
from operator import getitem
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple

from actors.envs.base import Preprocessor
from common.errors import InputError, WrongObservation
from common.spec import CombinedActions, Part, Spec

MOST_VALUES, MOST_GRID_VALUES, MOST_ACTIONS = 65_536, 2**21, 4096
LEAST_GRID_SIDE = 5
TEXT_VALUES = 128
UNBOUNDED = 1e6  # many spaces give the largest float for "no bound"

Path = tuple[str | int, ...]


def leaves(space: Space, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(space, Dict | Tuple):
        for key, inner in space.items() if isinstance(space, Dict) else enumerate(space):
            yield from leaves(inner, (*path, key))
    else:
        yield path, space


def parts_of(space: Space, env_id: str, keep_grids: bool) -> tuple[Part, ...]:
    parts = [_part(path, leaf, env_id, keep_grids) for path, leaf in leaves(space)]
    grids = [part for part in parts if part.kind == "grid"]
    others = [part for part in parts if part.kind != "grid"]
    for group, most, kind in ((others, MOST_VALUES, ""), (grids, MOST_GRID_VALUES, " in grids")):
        if (size := sum(part.size for part in group)) > most:
            raise InputError(f"env.id: {env_id} shows {size:,} values{kind}, over {most:,}")
    if not any(part.size for part in parts):
        raise InputError(f"env.id: {env_id} shows no values at all")
    return (*grids, *others)


def _part(path: Path, space: Any, env_id: str, keep_grids: bool) -> Part:
    shape = tuple(map(int, space.shape or ()))
    if isinstance(space, Discrete | MultiDiscrete):
        starts, counts = _ranges(space)
        return Part(path, "one-hot", shape, (sum(counts),), starts=starts, counts=counts)
    if isinstance(space, Box | MultiBinary):
        if not keep_grids or (axis := row_axis(space)) is None:
            return Part(path, "values", shape, (prod(shape),))
        height, width = shape[axis : axis + 2]
        return Part(path, "grid", shape, (height, width, prod(shape) // (height * width)), axis)
    # Minigrid's missions are strings of a space of its own.
    if isinstance(space, Text) or (space.dtype is not None and space.dtype.kind == "U"):
        return Part(path, "text", (), (TEXT_VALUES,))
    raise InputError(
        f"env.id: {env_id} has a {type(space).__name__} observation space; it needs Box, Discrete, "
        "MultiDiscrete, MultiBinary or Text, alone or in a Tuple or Dict"
    )


def _ranges(space: Discrete | MultiDiscrete) -> tuple[tuple[int, ...], tuple[int, ...]]:
    counts = space.n if isinstance(space, Discrete) else space.nvec
    return tuple(np.ravel(space.start).tolist()), tuple(np.ravel(counts).tolist())


def row_axis(space: Box | MultiBinary) -> int | None:
    """Returns the first of the two axes that make the space a grid, or None if it is no grid."""
    shape = space.shape
    if len(shape) == 2 and isinstance(space, Box) and space.dtype.kind == "f":
        # Two axes of floats are as likely a table of features, unless they range like pixels.
        is_pixels = (space.low == 0).all() and np.isin(space.high, (1, 255)).all()
        if not is_pixels and prod(shape) <= MOST_VALUES:
            return None
    axes = [
        axis for axis in range(len(shape) - 1) if min(shape[axis : axis + 2]) >= LEAST_GRID_SIDE
    ]
    # A board is square, and may have more planes than cells in a row.
    return max(
        axes, key=lambda at: (shape[at] == shape[at + 1], shape[at] * shape[at + 1]), default=None
    )


def fits_in_bytes(space: Any) -> bool:
    if not isinstance(space, Box):
        return True
    return bool(space.dtype.kind in "biu" and (space.low >= 0).all() and (space.high <= 255).all())


def is_bounded(space: Box) -> np.ndarray:
    low, high = space.low.astype(float), space.high.astype(float)
    return (low > -UNBOUNDED) & (high < UNBOUNDED) & (low < high)


def scaling_by_bounds(space: Space, parts: tuple[Part, ...]) -> dict[str, tuple[float, ...]]:
    """Returns the spec's fields that scale bounded values to -2 to 2, and leave others alone."""
    lows, highs, by_path = [], [], dict(leaves(space))
    for part in parts:
        low, high = np.full(part.size, -2.0), np.full(part.size, 2.0)
        if isinstance(leaf := by_path[part.path], Box):
            bounded = is_bounded(leaf).ravel()
            low[bounded], high[bounded] = leaf.low.ravel()[bounded], leaf.high.ravel()[bounded]
        lows.append(low)
        highs.append(high)
    low, high = np.concatenate(lows), np.concatenate(highs)
    return {
        "center": tuple(((low + high) / 2).tolist()),
        "scale": tuple((4 / (high - low)).tolist()),
    }


def action_fields(space: Any, env_id: str) -> dict[str, Any]:
    """Returns the spec's fields that describe the actions."""
    if isinstance(space, MultiBinary):
        starts, counts = (0,) * prod(space.shape), (2,) * prod(space.shape)
    elif isinstance(space, Discrete | MultiDiscrete):
        starts, counts = _ranges(space)
    else:
        raise InputError(
            f"env.id: {env_id} has a {type(space).__name__} action space; "
            "Q-learning needs a Discrete, MultiDiscrete or MultiBinary one"
        )
    if (actions := prod(counts)) > MOST_ACTIONS:
        how_many = f"{actions:,}" if actions < 10**15 else "countless"
        raise InputError(f"env.id: {env_id} has {how_many} actions, over {MOST_ACTIONS:,}")
    fields: dict[str, Any] = {"random_policy": (1 / actions,) * actions}
    if isinstance(space, Discrete):
        return fields | {"first_action": starts[0]}
    shape = tuple(map(int, space.shape))
    return fields | {"combined_actions": CombinedActions(starts, counts, shape, space.dtype.name)}


def find_mask(observation: Any, info: dict[str, Any]) -> Any:
    in_observation = observation.get("action_mask") if isinstance(observation, dict) else None
    return info.get("action_mask", in_observation)


class GymPreprocessor(Preprocessor):
    """Puts the parts of an observation, and its action mask, into one flat frame."""

    def __init__(self, spec: Spec, env_id: str) -> None:
        self._spec = spec
        self._env_id = env_id
        self._parts = spec.parts or (
            Part((), "values", spec.source_shape or spec.shape, spec.shape),
        )

    def __call__(self, observation: Any, info: dict[str, Any]) -> np.ndarray:
        frame, start = np.zeros(self._spec.shape, self._spec.dtype), 0
        for part in self._parts:
            self._fill(frame[start : start + part.size], part, observation)
            start += part.size
        if self._spec.masked:
            frame[start:] = self._allowed(find_mask(observation, info))
        return frame

    def _fill(self, stretch: np.ndarray, part: Part, observation: Any) -> None:
        try:
            values = np.asarray(reduce(getitem, part.path, observation))
        except (LookupError, TypeError, ValueError) as error:
            raise self._wrong(part, "it is missing, or is no array") from error
        if part.kind == "text":
            for place, word in enumerate(str(values).split()):
                stretch[zlib.crc32(f"{place} {word}".encode()) % len(stretch)] = 1
        elif values.dtype.kind not in "biuf":
            raise self._wrong(part, "it is not made of numbers")
        elif values.shape != part.source_shape and (
            np.squeeze(values).shape != tuple(side for side in part.source_shape if side != 1)
        ):
            raise self._wrong(part, f"it has the shape {values.shape}")
        elif part.kind == "one-hot":
            offset = 0
            for value, low, count in zip(values.flat, part.starts, part.counts, strict=True):
                if not low <= value < low + count:
                    raise self._wrong(part, f"it holds {value}, outside {low} to {low + count - 1}")
                stretch[offset + int(value) - low], offset = 1, offset + count
        else:
            self._copy(stretch, part, values)

    def _copy(self, stretch: np.ndarray, part: Part, values: np.ndarray) -> None:
        if rows := part.row_axis:
            values = np.moveaxis(values.reshape(part.source_shape), (rows, rows + 1), (0, 1))
        target = stretch.reshape(values.shape)
        if np.can_cast(values.dtype, stretch.dtype):
            target[...] = values
            return
        with np.errstate(over="ignore", invalid="ignore"):  # The caller refuses infinite values.
            target[...] = values
        if stretch.dtype == np.uint8 and (target != values).any():
            raise self._wrong(part, "it holds values that are no bytes; set env.dtype to float32")

    def _allowed(self, mask: Any) -> np.ndarray:
        """Takes a flag for each action, or for each choice in each part of a combined action."""
        if mask is None:
            raise WrongObservation(
                f"this agent needs the action_mask of {self._env_id}; pass `info` to act()"
            )
        flags = (np.hstack(mask) if isinstance(mask, tuple | list) else np.ravel(mask)) != 0
        counts = self._spec.combined_actions.counts if self._spec.combined_actions else ()
        is_by_part = len(flags) != self._spec.actions or isinstance(mask, tuple)
        if counts and is_by_part and len(flags) == sum(counts):
            flags = reduce(np.multiply.outer, np.split(flags, np.cumsum(counts)[:-1])).ravel()
        if len(flags) != self._spec.actions:
            raise WrongObservation(
                f"env.id: {self._env_id} has {self._spec.actions} actions, "
                f"but an action_mask of {len(flags)}"
            )
        return flags if flags.any() else ~flags  # An episode's last mask is often empty.

    def _wrong(self, part: Part, problem: str) -> WrongObservation:
        name = "observation" + "".join(f"[{key!r}]" for key in part.path)
        return WrongObservation(
            f"env.id: {self._env_id} declares an {name} of shape {part.source_shape}, but {problem}"
        )


def describe_parts(spec: Spec) -> tuple[dict[str, Any], list[str]]:
    """Returns the constants and steps that `GymPreprocessor` applies."""
    steps = {
        "values": "Flatten a part of the kind `values`.",
        "grid": "In a `grid`, move `row_axis` and the axis after it to the front, and flatten it.",
        "one-hot": "For each number of a `one-hot` part, take `counts` zeros, and set the one at "
        "the number minus `starts` to 1.",
        "text": f"For `text`, take {TEXT_VALUES} zeros. For each word, set the one at the CRC-32 "
        f"of '<index> <word>', modulo {TEXT_VALUES}, to 1.",
    }
    mask = [
        "Append the action mask, with 1 for each of `env_actions` that is allowed."
    ] * spec.masked
    parts = [asdict(part) for part in spec.parts]
    return {"parts": parts, "masked": spec.masked, "dtype": spec.dtype}, [
        "Take each of the observation's `parts`, by following its `path`.",
        *(steps[kind] for kind in dict.fromkeys(part.kind for part in spec.parts)),
        "The frame is these parts, one after another, as `dtype`.",
        *mask,
    ]
