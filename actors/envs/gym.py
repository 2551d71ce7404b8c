"""The task for any Gymnasium environment, and a vector environment that steps them serially."""

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np

from actors.envs import spaces
from actors.envs.base import Preprocessor, StepResult, Task, VectorEnv, require_finite
from actors.envs.calls import EnvCall
from common import seeding
from common.config import FAR, ExploreConfig
from common.errors import InputError
from common.layers import Layer
from common.spec import Spec

LARGEST_REWARD = 1e100  # a confidence interval needs the square, which must stay finite


class GymTask(Task):
    @classmethod
    def default_settings(cls, env_id: str) -> Layer:
        return spaces.suitable_settings(env_id)

    def spec(self, explore: ExploreConfig) -> Spec:
        return spaces.gym_spec(self.config)

    def make_envs(self, seeds: Sequence[int]) -> VectorEnv:
        spec = spaces.gym_spec(self.config)
        return GymVectorEnv(
            self.config.id,
            [self.make_env() for _ in seeds],
            [*map(seeding.within_31_bits, seeds)],
            [self.make_preprocessor(spec) for _ in seeds],
            lambda action: self.frame_actions(action + spec.first_action),
        )

    def make_env(self, render: bool = False) -> gymnasium.Env:
        if render:
            with self.make_env() as env:
                if "rgb_array" not in env.metadata.get("render_modes", ()):
                    raise InputError(
                        f"{self.config.id} cannot be shown: it has no render mode rgb_array"
                    )
        return spaces.make_gym_env(self.config.id, self.config.frame_limit, render)

    def make_preprocessor(self, spec: Spec) -> Preprocessor:
        return spaces.GymPreprocessor(spec, self.config.id)

    def export_preprocessing(self, spec: Spec) -> tuple[dict[str, Any], list[str]]:
        if self.config.observation == "image":
            return spaces.describe_image_preprocessing(spec)
        return super().export_preprocessing(spec)


class GymVectorEnv:
    def __init__(
        self,
        env_id: str,
        envs: Sequence[gymnasium.Env],
        seeds: Sequence[int],
        preprocessors: Sequence[Preprocessor],
        frame_actions: Callable[[int], list[int]],
    ) -> None:
        """`frame_actions` turns the index of a network's output into the action of each frame."""
        self._env_id = env_id
        self._envs = envs
        self._call = EnvCall(env_id)
        self._preprocessors = preprocessors
        self._frame_actions = frame_actions
        self._unused_seeds = dict(enumerate(seeds))
        self._latest: dict[int, np.ndarray] = {}
        self._playing = [False] * len(seeds)

    def __len__(self) -> int:
        return len(self._envs)

    def reset(self, indices: np.ndarray) -> np.ndarray:
        for index in indices:
            with self._call:
                observation, _ = self._envs[index].reset(seed=self._unused_seeds.pop(index, None))
            self._preprocessors[index].reset()
            self._observe(index, observation)
            self._playing[index] = True
        return require_finite(np.stack([self._latest[index] for index in indices]), self._env_id)

    def step(self, actions: np.ndarray) -> StepResult:
        rows = [self._decide(index, action) for index, action in enumerate(actions.tolist())]
        observations, rewards, *others = (np.array(column) for column in zip(*rows, strict=True))
        if not (np.abs(rewards) < LARGEST_REWARD).all():
            raise InputError(
                f"env.id: {self._env_id} gave a reward that is NaN or infinite, "
                f"or beyond {LARGEST_REWARD:g}"
            )
        return StepResult(require_finite(observations, self._env_id), rewards, *others)

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def _decide(self, index: int, action: int) -> tuple[Any, ...]:
        """Steps one environment through one decision, and returns its row of a StepResult."""
        total: Any = 0.0
        frames, points, terminated, truncated, nearest = 0, 0, False, False, FAR
        if self._playing[index]:
            for frame_action in self._frame_actions(action):
                with self._call:
                    observation, reward, terminated, truncated, info = self._envs[index].step(
                        frame_action
                    )
                scored, clearance = self._points_and_clearance(index, observation, info)
                total, frames, points = total + reward, frames + 1, points + scored
                nearest = min(nearest, clearance)
                if terminated or truncated:
                    self._playing[index] = False
                    break
            self._observe(index, observation)
        total = total.item() if isinstance(total, np.ndarray) else float(total)
        return (
            self._latest[index],
            total,
            frames,
            points,
            bool(terminated),
            bool(truncated),
            nearest,
        )

    def _points_and_clearance(self, index: int, values: np.ndarray, info: dict) -> tuple[int, int]:
        return 0, FAR

    def _observe(self, index: int, observation: np.ndarray) -> None:
        self._latest[index] = self._preprocessors[index](observation)
