"""Trains on an environment's own vector form, which can step all its copies in one call."""

import json
from collections.abc import Sequence
from typing import Any, Self

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import iterate

from actors.envs.base import StepResult, env_action, require_finite
from actors.envs.calls import EnvCall
from actors.envs.probe import Probe
from actors.envs.spaces import GymPreprocessor
from actors.envs.vector import require_finite_rewards
from common.config import FAR, EnvConfig
from common.spec import Spec


class NativeVectorEnv:
    """Adapts a Gymnasium vector environment, for callers that reset each episode once it ends.

    Most such environments reset a copy only in their next step. That step is then reported as an
    episode of 0 frames, which makes no transition.
    """

    def __init__(
        self, env_id: str, envs: gymnasium.vector.VectorEnv, spec: Spec, seed: int
    ) -> None:
        self._env_id, self._envs, self._spec = env_id, envs, spec
        self._call = EnvCall(env_id)
        self._preprocessor = GymPreprocessor(spec, env_id)
        self._actions = np.array([env_action(spec, output) for output in range(spec.actions)])
        self._mode = AutoresetMode(envs.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._resetting = np.zeros(envs.num_envs, bool)
        with self._call:
            self._latest = self._frames(*envs.reset(seed=seed))

    @classmethod
    def if_equivalent(
        cls, config: EnvConfig, probe: Probe, spec: Spec, seeds: Sequence[int]
    ) -> Self | None:
        """Returns None unless the vector form exists, and is the task that a single copy is."""
        registered = gymnasium.registry.get(config.id.rpartition(":")[2])
        is_plain = (config.wrappers, config.frame_skip, config.frame_limit) == ("[]", 1, 0)
        if not (registered and registered.vector_entry_point and is_plain and spec.parts):
            return None
        try:
            envs = gymnasium.make_vec(
                registered, len(seeds), "vector_entry_point", **json.loads(config.kwargs)
            )
        except TypeError, gymnasium.error.Error:  # It takes other arguments than a single copy.
            return None
        spaces = envs.single_observation_space, envs.single_action_space
        if spaces != (probe.observation_space, probe.action_space):
            envs.close()
            return None
        return cls(config.id, envs, spec, seeds[0])

    def __len__(self) -> int:
        return self._envs.num_envs

    def reset(self, indices: np.ndarray) -> np.ndarray:
        return self._latest[indices]

    def step(self, actions: np.ndarray) -> StepResult:
        with self._call:
            observations, rewards, terminated, truncated, info = self._envs.step(
                self._actions[actions]
            )
            frames = self._latest = self._frames(observations, info)
            idle, ended = self._resetting, np.logical_or(terminated, truncated)
            if self._mode == AutoresetMode.NEXT_STEP:
                self._resetting = ended
            elif ended.any() and self._mode == AutoresetMode.DISABLED:
                self._latest = self._frames(*self._envs.reset(options={"reset_mask": ended}))
            elif ended.any():
                frames = frames.copy()
                for index in np.flatnonzero(ended):
                    final_info = _of_copy(info.get("final_info", {}), index)
                    frames[index] = self._preprocessor(info["final_obs"][index], final_info)
        rewards = require_finite_rewards(np.array(rewards, float).reshape(len(self)), self._env_id)
        return StepResult(
            require_finite(frames, self._env_id),
            rewards,
            frames=1 - idle,
            points=np.zeros(len(self), int),
            terminated=np.logical_or(terminated, idle),
            truncated=np.array(truncated, bool),
            clearance=np.full(len(self), FAR),
        )

    def close(self) -> None:
        self._envs.close()

    def _frames(self, observations: Any, info: dict[str, Any]) -> np.ndarray:
        spec = self._spec
        if not (spec.masked or spec.parts[0].path) and spec.parts[0].kind == "values":
            return np.array(observations, spec.dtype).reshape(len(self), *spec.shape)
        copies = enumerate(iterate(self._envs.observation_space, observations))
        return np.stack([self._preprocessor(each, _of_copy(info, index)) for index, each in copies])


def _of_copy(info: dict[str, Any], index: Any) -> dict[str, Any]:
    return {"action_mask": info["action_mask"][index]} if "action_mask" in info else {}
