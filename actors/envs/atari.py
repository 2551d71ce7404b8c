"""Atari games from ale-py, with the usual protocol of Mnih et al. (2015).

Actors step ale-py's compiled vector environment. Scoring and loaded agents step single games frame
by frame, and see the same pictures.
"""

import json
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import gymnasium
import numpy as np

from actors.envs.base import InputStyle, Preprocessor, StepResult, Task, VectorEnv
from actors.envs.calls import EnvCall
from actors.envs.probe import make_registered_env, shows_atari_screen
from actors.envs.vector import EnvRunner, GymVectorEnv, Row
from common import seeding
from common.config import FAR, EnvConfig, ExploreConfig
from common.errors import InputError, WrongObservation
from common.spec import Spec

LONGEST_GAME = 108_000  # frames, which is 30 minutes of play
STALL_FRAMES = 3600
NO_LIMIT = 2**31 - 2
EMULATOR_BYTES = 3 * 2**20
GRAY_WEIGHTS = np.array([0.2989, 0.587, 0.114])  # the emulator's own, unlike OpenCV's
VECTOR_ARGUMENTS = {"game", "repeat_action_probability", "full_action_space"}
"""The arguments of a single game that the vector environment takes too."""
FRAME_LIMIT = "max_num_frames_per_episode"


class AtariTask(Task):
    def spec(self, explore: ExploreConfig) -> Spec:
        return _describe(self.config)[0]

    def make_envs(self, seeds: Sequence[int], stall_frames: int = NO_LIMIT) -> VectorEnv:
        runner = partial(AtariRunner, self, stall_frames)
        return GymVectorEnv(self.config.id, runner, [*map(seeding.within_31_bits, seeds)])

    def make_training_envs(self, seeds: Sequence[int]) -> VectorEnv:
        if self.arguments.keys() - VECTOR_ARGUMENTS - {FRAME_LIMIT}:  # such as a game's mode
            return self.make_envs(seeds)
        return AtariVectorEnv(self.config, self.arguments, seeds)

    def make_evaluation_envs(self, seeds: Sequence[int]) -> VectorEnv:
        """A greedy agent can get stuck. Its game would hold up later rounds, and add nothing."""
        return self.make_envs(seeds, STALL_FRAMES)

    @property
    def arguments(self) -> dict[str, Any]:
        """What the id and `env.kwargs` together say about the game, such as sticky actions."""
        return _describe(self.config)[1]

    @property
    def env_bytes(self) -> int:
        return EMULATOR_BYTES

    def make_env(self, render: bool = False) -> gymnasium.Env:
        options = self.arguments | {"frameskip": 1, "obs_type": "grayscale"}
        options["render_mode"] = "rgb_array" if render else None
        env = make_registered_env(self.config.id, options)
        env.metadata = env.metadata | {"render_fps": 60}  # ale-py says 30, whatever it skips
        return NoopStarts(env, self.config.noops)

    def make_preprocessor(self, spec: Spec) -> Preprocessor:
        return AtariPreprocessor(spec)

    def action_names(self, spec: Spec) -> list[str]:
        return _describe(self.config)[2]

    def input_style(self) -> InputStyle:
        height, width = self.spec(ExploreConfig()).source_shape
        return InputStyle(picture_size=(height, width))

    def export_env_kwargs(self, env: gymnasium.Env) -> dict[str, Any]:
        return self.arguments | {"frameskip": 1, "obs_type": "grayscale"}

    def export_preprocessing(self, spec: Spec) -> tuple[dict[str, Any], list[str]]:
        # With the module in the id, `gymnasium.make` imports it.
        env_id = f"ale_py:{self.config.id.removeprefix('ale_py:')}"
        return {"env_id": env_id, "size": spec.shape}, [
            "Take the maximum of the gray screen and that of the step before, if there was one.",
            "Resize it to `size` (height, width) with cv2.resize and INTER_AREA.",
            "That is the frame, as uint8.",
        ]


@cache
def _describe(config: EnvConfig) -> tuple[Spec, dict[str, Any], list[str]]:
    """Returns the game's spec, its arguments and the names of its actions."""
    given = json.loads(config.kwargs)
    if given.get("frameskip", 1) != 1:
        raise InputError("env.kwargs: for Atari, give frameskip as env.frame_skip")
    with make_registered_env(config.id, given) as env:
        game: Any = env.unwrapped
        if not (shows_atari_screen(env) and env.spec):
            raise InputError(f"env.observation: {config.id} is no Atari game that shows its screen")
        names = [name.lower() for name in game.get_action_meanings()]
        screen = tuple(game.ale.getScreenDims())
        not_rules = ("frameskip", "obs_type", "render_mode")
        arguments = {key: value for key, value in env.spec.kwargs.items() if key not in not_rules}
    arguments[FRAME_LIMIT] = config.frame_limit or arguments.get(FRAME_LIMIT) or LONGEST_GAME
    uniform = (1 / len(names),) * len(names)
    spec = Spec(config.size, "uint8", uniform, scale=(1 / 255,), source_shape=screen)
    return spec, arguments, names


class AtariVectorEnv:
    """Adapts ale-py's vector environment, for callers that reset each game once it ends."""

    def __init__(
        self, config: EnvConfig, arguments: dict[str, Any], seeds: Sequence[int], threads: int = 1
    ) -> None:
        from ale_py.vector_env import AtariVectorEnv as Compiled

        self._call = EnvCall(config.id)
        self._frame_limit = arguments[FRAME_LIMIT]
        self._envs = Compiled(
            **{name: arguments[name] for name in VECTOR_ARGUMENTS & arguments.keys()},
            num_envs=len(seeds),
            num_threads=threads,
            img_height=config.size[0],
            img_width=config.size[1],
            stack_num=1,
            frameskip=config.frame_skip,
            maxpool=config.frame_skip > 1,
            noop_max=config.noops + 1,
            reward_clipping=False,
            use_fire_reset=False,
            # At a limit of its own it would show a stale screen, which training bootstraps from.
            max_num_frames_per_episode=NO_LIMIT,
        )
        # Seeding loads each ROM again, which is slow. It belongs to the start-up, not to training.
        _, info = self._envs.reset(seed=np.array([*map(seeding.within_31_bits, seeds)]))
        self._lives, self._frames = info["lives"], info["episode_frame_number"]

    def __len__(self) -> int:
        return len(self._lives)

    def reset(self, indices: np.ndarray) -> np.ndarray:
        mask = np.isin(np.arange(len(self)), indices)
        with self._call:
            screens, info = self._envs.reset(options={"reset_mask": mask})
        self._lives, self._frames = info["lives"], info["episode_frame_number"]
        return screens[indices, 0]

    def step(self, actions: np.ndarray) -> StepResult:
        with self._call:
            screens, rewards, terminated, _, info = self._envs.step(actions)
        lives, frames = self._lives, self._frames
        self._lives, self._frames = info["lives"], info["episode_frame_number"]
        return StepResult(
            screens[:, 0],
            rewards.astype(float),
            frames=self._frames - frames,
            points=np.zeros(len(self), int),
            terminated=terminated,
            truncated=self._frames >= self._frame_limit,
            clearance=np.full(len(self), FAR),
            lost_life=self._lives < lives,
        )

    def close(self) -> None:
        self._envs.close()


class AtariRunner(EnvRunner):
    def __init__(self, task: AtariTask, stall_frames: int) -> None:
        """A game is truncated after `stall_frames` without a reward."""
        preprocessor = task.make_preprocessor(task.spec(ExploreConfig()))
        super().__init__(task.config.id, task.make_env(), preprocessor, task.frame_actions)
        self._stall_frames = self._frames_left = stall_frames

    def reset(self, seed: int | None) -> np.ndarray:
        self._frames_left = self._stall_frames
        return super().reset(seed)

    def decide(self, output: int) -> Row:
        screen, reward, frames, points, terminated, truncated, far, lost = super().decide(output)
        self._frames_left = self._stall_frames if reward else self._frames_left - frames
        truncated |= self._frames_left <= 0
        return screen, reward, frames, points, terminated, truncated, far, lost

    def _lives(self) -> int:
        game: Any = self.env.unwrapped
        return game.ale.lives()


class NoopStarts(gymnasium.Wrapper):
    """Starts each game with up to `most` frames of doing nothing, so that games differ."""

    def __init__(self, env: gymnasium.Env, most: int) -> None:
        super().__init__(env)
        self._most = most

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, Any]:
        screen, info = self.env.reset(seed=seed, options=options)
        for _ in range(self.np_random.integers(self._most + 1)):
            screen, _, terminated, truncated, info = self.env.step(0)
            if terminated or truncated:
                screen, info = self.env.reset()
        return screen, info


class AtariPreprocessor(Preprocessor):
    """Takes the maximum of the last two screens, since many sprites show only on every other."""

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._skipped: np.ndarray | None = None

    def reset(self) -> None:
        self._skipped = None

    def skip(self, observation: Any) -> None:
        self._skipped = np.array(observation)

    def __call__(self, observation: Any, info: dict[str, Any]) -> np.ndarray:
        import cv2

        screen = self._gray(np.asarray(observation))
        if self._skipped is not None:
            screen, self._skipped = np.maximum(screen, self._gray(self._skipped)), None
        return cv2.resize(screen, self._spec.shape[::-1], interpolation=cv2.INTER_AREA)

    def _gray(self, screen: np.ndarray) -> np.ndarray:
        sides = self._spec.source_shape
        if screen.shape not in (sides, (*sides, 3)) or screen.dtype != np.uint8:
            raise WrongObservation(
                f"this agent takes the emulator's screen of {sides[0]} x {sides[1]}, in colour or "
                f"gray, not {screen.dtype} of shape {screen.shape}"
            )
        return screen if screen.ndim == 2 else (screen @ GRAY_WEIGHTS).round().astype(np.uint8)
