"""Any Gymnasium environment as a task, with the settings that suit it."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box

from actors.envs import gray, spaces
from actors.envs.base import Preprocessor, Task, VectorEnv, env_action
from actors.envs.calls import EnvCall
from actors.envs.native import NativeVectorEnv
from actors.envs.probe import Probe, make_gym_env, probe
from actors.envs.vector import VECTOR_ENVS, EnvRunner, seed_global_generators
from common import plugins, seeding, settings
from common.config import ExploreConfig
from common.errors import InputError
from common.layers import Layer
from common.spec import Part, Spec

LEAST_PICTURE_SIDE = 25  # A smaller grid is a board, which shows all there is in one frame.
LARGEST_PRECISE_VALUE = 1e4  # Beyond this, float32 cannot tell thousandths apart.
WAITING_COPIES = 64
PROCESS_BYTES = 20 * 2**20
PICTURE_SETTINGS = {
    "actor.games": 16,
    "evaluator.games": 16,
    "learner.batch_size": 32,
    "learner.prefetch": 8,
    "replay.capacity": 100_000,
    "replay.min_size": 2_000,
    "replay.ratio": 4,
}
SLOW_SETTINGS: dict[int, Layer] = {
    1000: {
        "actor.games": 8,
        "actor.chunk_decisions": 8,
        "evaluator.games": 4,
        "explore.decisions": 10_000,
        "replay.min_size": 1_000,
        "replay.ratio": 32,
        "learner.prefetch": 8,
    },
    100: {
        "actor.games": 4,
        "actor.chunk_decisions": 2,
        "evaluator.games": 2,
        "explore.decisions": 2_000,
        "replay.min_size": 100,
        "replay.ratio": 64,
        "learner.prefetch": 4,
        "learner.publish_every": 8,
    },
    10: {
        "actor.games": 1,
        "actor.chunk_decisions": 1,
        "evaluator.games": 1,
        "explore.decisions": 500,
        "replay.min_size": 16,
        "replay.ratio": 128,
        "learner.prefetch": 1,
        "learner.publish_every": 2,
    },
}
"""What applies, on top of each other, below so many steps a second for one actor."""


class GymTask(Task):
    @classmethod
    def default_settings(cls, given: Layer) -> Layer:
        making = {
            name: given[name] for name in given.keys() & {"env.id", "env.kwargs", "env.wrappers"}
        }
        config = settings.from_preset({"preset": "vector"} | making).env
        found = probe(config)
        # With wrappers, the user has chosen a treatment of their own.
        if found.is_atari and config.wrappers == "[]":
            return {"preset": "atari"}
        return _for_observations(found, config.id, given) | _for_speed(found, given)

    def spec(self, explore: ExploreConfig) -> Spec:
        config, found = self.config, probe(self.config)
        space: Any = found.observation_space
        fields = spaces.action_fields(found.action_space, config.id)
        if config.observation == "image":
            if gray.picture_sides(space) is None:
                raise InputError(f"env.observation: {config.id} shows no image, but {space}")
            fields |= {"levels": (float(space.low.min()), float(space.high.max()))}
            return Spec(config.size, "uint8", scale=(1 / 255,), source_shape=space.shape, **fields)
        parts = spaces.parts_of(space, config.id, keep_grids=config.observation == "grid")
        if config.observation == "grid" and parts[0].kind != "grid":
            raise InputError(f"env.observation: {config.id} shows no grid; leave out the preset")
        if config.scale_by == "bounds":
            fields |= spaces.scaling_by_bounds(space, parts)
        masked = config.action_mask and found.has_mask
        size = sum(part.size for part in parts) + masked * len(fields["random_policy"])
        return Spec((size,), config.dtype, parts=parts, masked=masked, **fields)

    def make_envs(self, seeds: Sequence[int]) -> VectorEnv:
        seeds = [*map(seeding.within_31_bits, seeds)]
        spec, env_id = self.spec(ExploreConfig()), self.config.id
        source = plugins.GIVEN.get(env_id) or gymnasium.registry.get(env_id)
        seed_global_generators(seeds[0])
        make_runner = partial(self._make_runner, spec, source)
        return VECTOR_ENVS[self._isolation()](env_id, make_runner, seeds)

    def make_training_envs(self, seeds: Sequence[int]) -> VectorEnv:
        if self.isolation != "auto":
            return self.make_envs(seeds)
        spec, narrow = self.spec(ExploreConfig()), [*map(seeding.within_31_bits, seeds)]
        seed_global_generators(narrow[0])
        with EnvCall(self.config.id):
            native = NativeVectorEnv.if_equivalent(self.config, probe(self.config), spec, narrow)
        return native or self.make_envs(seeds)

    @property
    def env_bytes(self) -> int:
        return PROCESS_BYTES if self._isolation() == "processes" else 0

    @property
    def waits(self) -> bool:
        return probe(self.config).waits

    def _isolation(self) -> str:
        return probe(self.config).isolation if self.isolation == "auto" else self.isolation

    def _make_runner(self, spec: Spec, source: EnvSpec | Callable[..., Any] | None) -> EnvRunner:
        # A new process has not run the code that registered or gave the environment.
        if source is not None and self.config.id not in gymnasium.registry:
            plugins.GIVEN[self.config.id] = source

        def frame_actions(output: int) -> list[Any]:
            return self.frame_actions(env_action(spec, output))

        env, preprocessor = make_gym_env(self.config), self.make_preprocessor(spec)
        return EnvRunner(self.config.id, env, preprocessor, frame_actions)

    def make_env(self, render: bool = False) -> gymnasium.Env:
        with EnvCall(self.config.id):
            if render:
                with make_gym_env(self.config) as env:
                    render = "rgb_array" in env.metadata.get("render_modes", ())
            return make_gym_env(self.config, render)

    def make_preprocessor(self, spec: Spec) -> Preprocessor:
        is_gray = self.config.observation == "image"
        return (gray.GrayPreprocessor if is_gray else spaces.GymPreprocessor)(spec, self.config.id)

    def export_env_kwargs(self, env: gymnasium.Env) -> dict[str, Any]:
        return json.loads(self.config.kwargs)

    def export_preprocessing(self, spec: Spec) -> tuple[dict[str, Any], list[str]]:
        if self.config.observation == "image":
            numbers, steps = gray.describe_image_preprocessing(spec)
        else:
            numbers, steps = (
                spaces.describe_parts(spec) if spec.parts else super().export_preprocessing(spec)
            )
        return numbers | {"env_wrappers": json.loads(self.config.wrappers)}, steps


def _for_observations(found: Probe, env_id: str, given: Layer) -> Layer:
    space = found.observation_space
    # A size, or a network for gray pictures, shows that the user wants such pictures.
    wants_gray = "env.size" in given or given.get("network.kind", "grid-cnn") != "grid-cnn"
    if wants_gray and (sides := gray.picture_sides(space)):
        return {"preset": "image", "env.size": gray.default_size(sides)}
    keep_grids = given.get("network.kind", "grid-cnn") == "grid-cnn"
    grids = [part for part in spaces.parts_of(space, env_id, keep_grids) if part.kind == "grid"]
    boxes = [leaf for _, leaf in spaces.leaves(space) if isinstance(leaf, Box)]
    chosen: Layer = {"preset": "grid" if grids else "vector"}
    if all(map(spaces.fits_in_bytes, boxes)) and (grids or not boxes):
        chosen["env.dtype"] = "uint8"
    elif found.largest_value > LARGEST_PRECISE_VALUE and any(
        not np.can_cast(box.dtype, np.float32) for box in boxes
    ):
        chosen["env.dtype"] = "float64"
    return chosen | (_for_pictures(grids) if grids else {})


def _for_pictures(grids: list[Part]) -> Layer:
    pictures = [grid for grid in grids if max(grid.shape[:2]) >= LEAST_PICTURE_SIDE]
    if not pictures:
        return {}
    # One picture shows no motion. With more than three channels it is a stack already.
    stack = 4 if all(picture.shape[2] <= 3 for picture in pictures) else 1
    return {"env.stack": stack} | PICTURE_SETTINGS


def _for_speed(found: Probe, given: Layer) -> Layer:
    """A slow environment gets short chunks and an early start, and more updates for each step."""
    isolation = given.get("actor.isolation", "auto")
    apart = (found.isolation if isolation == "auto" else isolation) != "none"
    overlaps = apart and found.waits
    chosen: Layer = {"actor.games": 8, "evaluator.games": 8} if apart else {}
    if overlaps:  # More actors bring new steps cheaply, so fewer need to be repeated.
        chosen["replay.ratio"] = 4
    steps_per_second = (WAITING_COPIES if overlaps else 1) / found.step_seconds
    # Few, wide classes keep the choice the same from one start to the next.
    for slowest, changes in SLOW_SETTINGS.items():
        if steps_per_second < slowest:
            chosen |= changes
    if overlaps:
        chosen["actor.games"] = WAITING_COPIES
    return chosen
