"""The simulator behind Gymnasium's interfaces, single and vector. `flapx.py` registers both."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import InvalidAction, ResetNeeded
from gymnasium.spaces import Box, Discrete
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from actors.envs.flappy import physics, rules
from actors.envs.flappy.simulator import GAPS_DRAWN_AHEAD, SimulatedFlappy
from actors.envs.flappy.task import VALUES
from common import settings
from common.config import EnvConfig
from common.errors import InputError
from common.stacking import FrameStack

PRESETS = {"state5": "state", "state12": "state", "lidar": "lidar", "pixels": "pixels"}
"""The preset that gives each observation its defaults."""
FRAMES_PER_SECOND = 30
LONGEST_RAY = 1 + 4 / rules.RAY_REACH  # The game rounds a ray's end, which can lengthen it.
INT64 = np.dtype(np.int64)
WRONG_ACTION = "an action must be 0 to coast or 1 to flap"


class Games(SimulatedFlappy):
    """The simulator, with what Gymnasium also needs: new seeds, scores, stacks and screens."""

    def __init__(self, count: int, render_mode: str | None, arguments: dict[str, Any]) -> None:
        if render_mode not in (None, "rgb_array"):
            raise InputError(f"render_mode must be None or 'rgb_array' (got {render_mode!r})")
        self.config = config = _config(arguments)
        self._looks = rules.every_look(config) if config.any_look else [config]
        super().__init__(config, [0] * count, looks=self._looks)
        self.scores, self.playing = self._games["score"], self._games["playing"]
        """Views, which change as the games go on."""
        self._counts = np.empty((3, count), np.int64)
        self.depth = config.stack if arguments.get("stack") is not None else None
        self.metadata = FlappyEnv.metadata | {"render_fps": FRAMES_PER_SECOND / config.frame_skip}

    def observation_space(self) -> Box:
        kind, time_axis = self.config.observation, [self.depth] if self.depth else []
        if kind == "pixels":
            return Box(0, 255, (*self.config.size, *time_axis), np.uint8)
        low, high = (0, LONGEST_RAY) if kind == "lidar" else (-1, 1)
        return Box(low, high, (len(VALUES[kind]), *time_axis), np.float32)

    def reseed(self, generators: Mapping[int, np.random.Generator]) -> None:
        """Makes these games new ones, whose gaps come from these generators."""
        for index, generator in generators.items():
            self._games[index] = 0
            self._games["gaps_used"][index] = GAPS_DRAWN_AHEAD
            self._generators[index] = generator
        self._draw_gaps()

    def advance(self, actions: np.ndarray) -> tuple[Any, Any, Any, Any, np.ndarray]:
        """Steps the games, but resets those that had ended.

        Returns the frames, rewards, terminations, truncations and scores.
        """
        size = len(actions)
        rewards, endings, scores = np.empty(size), np.empty((2, size), bool), np.empty(size, INT64)
        results = self._rays, rewards, self._counts, endings, scores
        if _step_or_reset(self._games, self._gaps, actions, self._settings, *results):
            self._draw_gaps()
        return self._observe(self._all_games), rewards, endings[0], endings[1], scores

    def frames(self) -> np.ndarray:
        return self._observe(self._all_games)

    def screen(self, index: int) -> np.ndarray:
        from actors.envs.flappy.screen import draw_screen  # OpenCV and pygame are slow to import.

        return draw_screen(self._looks[index % len(self._looks)], self._games[index])


@physics.compiled
def _step_or_reset(
    games: np.ndarray,
    gaps: np.ndarray,
    actions: np.ndarray,
    settings: tuple[int, int, int, int, int],
    rays: np.ndarray | None,
    rewards: np.ndarray,
    counts: np.ndarray,
    endings: np.ndarray,
    scores: np.ndarray,
) -> bool:
    """Does all of a step in one call, since calls from Python cost more than the physics."""
    ended, count = np.empty(len(games), np.int64), 0
    for index in range(len(games)):
        if actions[index] != 0 and actions[index] != 1:
            raise InvalidAction(WRONG_ACTION)
        ended[count] = index
        count += not games[index]["playing"]
    # A game that has ended ignores its action, and reports no reward and no ending.
    short_of_gaps = physics.step(games, gaps, actions, settings, rays, rewards, counts, endings)
    short_of_gaps |= physics.reset(games, gaps, ended[:count], settings[2], rays)
    for index in range(len(games)):
        scores[index] = games[index]["score"]
    return short_of_gaps


def _config(arguments: dict[str, Any]) -> EnvConfig:
    given = {name: value for name, value in arguments.items() if value is not None}
    if refused := given.keys() & {"id", "backend"}:
        raise InputError(f"{min(refused)} cannot be set, since this environment is the simulator")
    observation = given.get("observation", "state5")
    if observation not in [*PRESETS]:
        raise InputError(f"observation must be one of {', '.join(PRESETS)} (got {observation!r})")
    preset = given.pop("preset", PRESETS[observation])
    layer = {f"env.{name}": value for name, value in given.items()}
    # A preset's network would refuse some observations, and no network is made here.
    base = {"preset": preset, "network.kind": "mlp", "env.any_look": False}
    config = settings.from_preset(base, layer).env
    if not config.is_flappy:
        raise InputError(f"preset {preset} is not for Flappy Bird")
    return config


class FlappyEnv(gymnasium.Env):
    """One game. It takes a `preset`, and the settings of the section `env` as keywords."""

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": FRAMES_PER_SECOND}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None, **arguments: Any) -> None:
        self._games = Games(1, render_mode, arguments)
        if self._games.config.any_look:
            raise InputError("any_look needs gymnasium.make_vec, since each game has one look")
        self.render_mode, self.metadata = render_mode, self._games.metadata
        self.observation_space, self.action_space = self._games.observation_space(), Discrete(2)
        self._actions = {action: np.array([action], INT64) for action in (0, 1)}
        self._generator: np.random.Generator | None = None
        self._stack: FrameStack | None = None
        self._playing = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        if self._generator is not self.np_random:
            self._generator = self.np_random
            self._games.reseed({0: self._generator})
        frames, self._playing = self._games.reset(self._actions[0]), True
        if self._games.depth:
            self._stack = FrameStack(frames, self._games.depth)
            frames = self._stack.stacks()
        return frames[0], {"score": 0}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if not self._playing:
            raise ResetNeeded("call reset() before step(), and again when an episode has ended")
        try:
            actions = self._actions[action]
        except KeyError, TypeError:  # An array cannot be a key.
            actions = _checked(np.ravel(action), 1)
        frames, rewards, _, _, terminations, truncations, _, _ = self._games.step(actions)
        if self._stack:
            self._stack.push(frames)
            frames = self._stack.stacks()
        terminated, truncated = terminations.item(), truncations.item()
        self._playing = not (terminated or truncated)
        info = {"score": self._games.scores.item()}
        return frames[0], rewards.item(), terminated, truncated, info

    def render(self) -> Any:
        if self._generator is None:
            raise ResetNeeded("call reset() before render()")
        return self._games.screen(0) if self.render_mode else None


class FlappyVectorEnv(gymnasium.vector.VectorEnv):
    """Many games that step in one call. It plays as a `SyncVectorEnv` of `FlappyEnv` does."""

    metadata = FlappyEnv.metadata | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        num_envs: int = 1,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        **arguments: Any,
    ) -> None:
        self.num_envs = _positive("num_envs", num_envs)
        if max_episode_steps is not None:
            config = _config(arguments)
            limit = _positive("max_episode_steps", max_episode_steps) * config.frame_skip
            arguments["frame_limit"] = min(limit, config.frame_limit or limit)
        mode = AutoresetMode(autoreset_mode)
        self._games = Games(self.num_envs, render_mode, arguments)
        self.render_mode = render_mode
        self.metadata = self._games.metadata | {"autoreset_mode": mode}
        self.single_observation_space = self._games.observation_space()
        self.single_action_space = Discrete(2)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._mode = mode
        self._everyone = np.ones(self.num_envs, bool)
        self._stacks: FrameStack | None = None
        self._started = False

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[np.ndarray, dict[str, Any]]:
        mask = np.asarray((options or {}).get("reset_mask", self._everyone))
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise ValueError(f"reset_mask must be an array of {self.num_envs} booleans")
        if not (self._started or mask.all()):
            raise ResetNeeded("the first reset() must reset every game")
        chosen, seeds = np.flatnonzero(mask), self._seeds(seed)
        reseeded = [i for i in chosen.tolist() if seeds[i] is not None or not self._started]
        self._games.reseed({index: np.random.default_rng(seeds[index]) for index in reseeded})
        first_frames, self._started = self._games.reset(chosen), True
        if self._games.depth:
            self._stacks = self._stacks or FrameStack(first_frames, self._games.depth)
            self._stacks.restart(chosen, first_frames)
        observations = self._stacks.stacks() if self._stacks else self._games.frames()
        return observations, self._info(mask)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        games, stacks, actions = self._games, self._stacks, np.asarray(actions)
        if not self._started:
            raise ResetNeeded("call reset() before step()")
        if self._mode is AutoresetMode.DISABLED and not games.playing.all():
            ended = games.playing.argmin()
            raise ResetNeeded(f"game {ended} has ended; reset it with the option reset_mask")
        if actions.dtype is not INT64 or actions.shape != (self.num_envs,):
            actions = _checked(actions, self.num_envs)
        restarted = np.flatnonzero(~games.playing) if stacks else None
        observations, rewards, terminated, truncated, scores = games.advance(actions)
        if stacks and restarted is not None:
            stacks.push(observations)
            stacks.restart(restarted, observations[restarted])
            observations = stacks.stacks()
        info = {"score": scores, "_score": self._everyone.copy()}
        if self._mode is AutoresetMode.SAME_STEP:
            self._reset_at_once(observations, info)
        return observations, rewards, terminated, truncated, info

    def render(self) -> tuple[Any, ...] | None:
        if not self._started:
            raise ResetNeeded("call reset() before render()")
        return tuple(map(self._games.screen, range(self.num_envs))) if self.render_mode else None

    def _seeds(self, seed: Any) -> Sequence[int | None]:
        if seed is None:
            return [None] * self.num_envs
        if isinstance(seed, Integral):
            super().reset(seed=(first := int(seed)))
            return range(first, first + self.num_envs)
        if len(seed) != self.num_envs:
            raise ValueError(f"expected one seed or {self.num_envs}, but got {len(seed)}")
        return seed

    def _info(self, mask: np.ndarray) -> dict[str, Any]:
        return {"score": self._games.scores * mask, "_score": mask.copy()}

    def _reset_at_once(self, observations: np.ndarray, info: dict[str, Any]) -> None:
        """Resets the games that have just ended, and moves what they last showed into `info`."""
        (ended,) = (mask := ~self._games.playing).nonzero()
        if not len(ended):
            return
        final = np.empty(self.num_envs, object)
        final[ended] = np.fromiter(observations[ended], object, len(ended))
        info |= {"final_obs": final, "_final_obs": mask}
        info |= {"final_info": self._info(mask), "_final_info": mask.copy()}
        first_frames, info["score"][ended] = self._games.reset(ended), 0
        if self._stacks:
            self._stacks.restart(ended, first_frames)
        observations[ended] = first_frames[..., np.newaxis] if self._stacks else first_frames


def _checked(actions: np.ndarray, count: int) -> np.ndarray:
    """Returns them as int64, since the simulator would be compiled anew for each other type."""
    if actions.shape != (count,):
        raise InvalidAction(f"expected actions of shape ({count},), not {actions.shape}")
    flaps = actions == 1
    if not (flaps | (actions == 0)).all():
        raise InvalidAction(WRONG_ACTION)
    return flaps.astype(INT64)


def _positive(name: str, value: Any) -> int:
    if not isinstance(value, Integral) or int(value) < 1:
        raise InputError(f"{name} must be a whole number of at least 1 (got {value!r})")
    return int(value)
