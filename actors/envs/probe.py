"""Makes a Gymnasium environment, and tries it out to learn what its spaces do not say."""

import json
import random
import re
import time
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pkgutil import resolve_name
from statistics import median
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers import TimeLimit

from actors.envs import spaces
from actors.envs.base import env_action
from actors.envs.calls import EnvCall
from actors.envs.vector import EnvRunner, reset_env, seed_global_generators
from common import plugins
from common.config import EnvConfig
from common.errors import EnvFailure, EnvHang, InputError, last_line
from common.seeding import global_generators_kept
from common.spec import Spec

LONGEST_EPISODE = 10_000  # the frame limit for an environment that sets none
ATARI_ID = re.compile("^ALE/|^ale_py:|NoFrameskip-v")
TRIAL_STEPS, TRIAL_SECONDS = 48, 0.5
LEAST_WAIT_SECONDS = 2e-4  # A shorter wait costs less than handing the step to a thread.


def make_registered_env(env_id: str, options: dict[str, Any]) -> gymnasium.Env:
    """Calls `gymnasium.make`, after importing the module that registers the id."""
    if isinstance(given := plugins.GIVEN.get(env_id), EnvSpec):
        gymnasium.registry.setdefault(env_id, given)
    elif env_id.startswith(plugins.UNNAMED):
        return _make_by_function(env_id, options)
    elif plugins.is_own(env_id) and not env_id.startswith("ale_py:"):
        module, name = plugins.import_own(env_id, "env.id"), env_id.partition(":")[2]
        if name not in gymnasium.registry and callable(getattr(module, name, None)):
            return _make_by_function(env_id, options)
    elif env_id not in gymnasium.registry and (ATARI_ID.search(env_id) or find_spec("ale_py")):
        ale = plugins.require("ale_py", "atari")
        ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)  # or it prints a banner
    try:
        return gymnasium.make(env_id, **options | {"disable_env_checker": True})
    except Exception as error:
        raise InputError(f"env.id: cannot make {env_id!r}: {last_line(error)}") from error


def _make_by_function(env_id: str, options: dict[str, Any]) -> gymnasium.Env:
    make: Any = plugins.choose({}, env_id, "env.id")
    limit, render_mode = options.pop("max_episode_steps", None), options.pop("render_mode", None)
    is_env_class = isinstance(make, type) and issubclass(make, gymnasium.Env)
    # Otherwise a stranger's run could call any function with arguments of its choice.
    if options and not (is_env_class or env_id in plugins.GIVEN):
        raise InputError(f"env.kwargs: {env_id} is a function, so it must need no arguments")
    try:
        env = make(**options)
    except Exception as error:
        cause = f"{type(error).__name__}: {last_line(error)}"
        raise InputError(f"env.id: cannot make {env_id!r}: {cause}") from error
    if not isinstance(env, gymnasium.Env):
        raise InputError(f"env.id: {env_id} gave a {type(env).__name__}, not a gymnasium.Env")
    if render_mode:
        env.unwrapped.render_mode = render_mode
    return TimeLimit(env, limit) if limit else env


def shows_atari_screen(env: gymnasium.Env) -> bool:
    """False also for a game that shows its memory, or takes continuous actions."""
    return (
        type(env.unwrapped).__module__ == "ale_py.env"
        and len(env.observation_space.shape or ()) >= 2
        and isinstance(env.action_space, gymnasium.spaces.Discrete)
    )


def make_gym_env(config: EnvConfig, render: bool = False) -> gymnasium.Env:
    options = json.loads(config.kwargs) | ({"render_mode": "rgb_array"} if render else {})
    if config.frame_limit:
        options["max_episode_steps"] = config.frame_limit
    env = make_registered_env(config.id, options)
    if not (env.spec and env.spec.max_episode_steps):
        env = TimeLimit(env, LONGEST_EPISODE)
    for table in json.loads(config.wrappers):
        ((name, arguments),) = table.items()
        plugins.search_current_directory()
        try:
            bare = name.isidentifier()
            env = resolve_name(f"gymnasium.wrappers:{name}" if bare else name)(env, **arguments)
        except Exception as error:
            env.close()
            cause = f"{type(error).__name__}: {last_line(error)}"
            raise InputError(f"env.wrappers: cannot apply {name!r}: {cause}") from error
    return env


@dataclass(frozen=True)
class Probe:
    observation_space: gymnasium.Space
    action_space: gymnasium.Space
    has_mask: bool
    largest_value: float
    step_seconds: float
    waits: bool
    """Whether a step is mostly spent waiting, as for another program."""
    isolation: str
    """What its copies need, as a value of `actor.isolation`."""
    is_atari: bool


def probe(config: EnvConfig) -> Probe:
    making = config.model_dump(include={"id", "kwargs", "wrappers"})
    return _probe(EnvConfig(observation="vector", **making))


@cache
def _probe(config: EnvConfig) -> Probe:
    with global_generators_kept():
        alone = _play(config)
        waits = median(alone.waits) > max(LEAST_WAIT_SECONDS, median(alone.seconds) / 2)
        # Threads would draw from a global generator in an order that never repeats.
        if (waits and alone.used_global_generators) or not _ignores_neighbours(config, alone):
            isolation = "processes"
        else:
            isolation = "threads" if waits else "none"
    largest = max(float(np.abs(frame).max()) for frame, *_ in alone.steps)
    seconds = median(alone.seconds)
    return Probe(*alone.spaces, alone.has_mask, largest, seconds, waits, isolation, alone.is_atari)


class Trial(NamedTuple):
    """A few steps of seeded, random play."""

    spaces: tuple[gymnasium.Space, gymnasium.Space]
    has_mask: bool
    steps: list[tuple[Any, ...]]
    seconds: list[float]
    waits: list[float]
    """The part of each step's time in which it did not compute."""
    used_global_generators: bool
    is_atari: bool


def _ignores_neighbours(config: EnvConfig, alone: Trial) -> bool:
    """False also if the environment does not repeat with its seed, since nothing then shows it."""
    try:
        beside = _play(config, steps=len(alone.seconds), with_neighbour=True)
    except EnvHang:
        raise
    except EnvFailure, InputError:  # A second copy cannot even exist.
        return False
    return len(alone.steps) == len(beside.steps) and all(
        np.array_equal(first, second, equal_nan=True)
        for pair in zip(alone.steps, beside.steps, strict=True)
        for first, second in zip(*pair, strict=True)
    )


def _play(config: EnvConfig, steps: int | None = None, with_neighbour: bool = False) -> Trial:
    with ExitStack() as stack:
        seed_global_generators(0)
        untouched = _global_state()
        player, neighbour = stack.enter_context(_Player(config, seed=0)), None
        if with_neighbour:
            with global_generators_kept():
                neighbour = stack.enter_context(_Player(config, seed=1))
        seconds: list[float] = []
        waits: list[float] = []
        while len(seconds) < (steps or TRIAL_STEPS) and (steps or sum(seconds) < TRIAL_SECONDS):
            began, computing = time.perf_counter(), time.thread_time()
            player.step()
            seconds.append(time.perf_counter() - began)
            waits.append(seconds[-1] - (time.thread_time() - computing))
            if neighbour is not None:
                with global_generators_kept():
                    neighbour.step()
        used = _global_state() != untouched
        masked = player.spec.masked
        return Trial(player.spaces, masked, player.steps, seconds, waits, used, player.is_atari)


class _Player:
    """Plays at random in one copy, through the checks that training has, and keeps all it sees."""

    def __init__(self, config: EnvConfig, seed: int) -> None:
        self._config, self._seed = config, seed
        self._call = EnvCall(config.id)
        self._rng = np.random.default_rng(seed)

    def __enter__(self) -> _Player:
        env_id = self._config.id
        with self._call:
            self._env = env = make_gym_env(self._config)
        try:
            self.is_atari = shows_atari_screen(env)
            self.spaces = env.observation_space, env.action_space
            actions = spaces.action_fields(env.action_space, env_id)
            parts = spaces.parts_of(env.observation_space, env_id, keep_grids=True)
            with self._call:
                observation, info = reset_env(env, env_id, self._seed)
            masked = spaces.find_mask(observation, info) is not None
            size = sum(part.size for part in parts) + masked * len(actions["random_policy"])
            self.spec = Spec((size,), "float64", parts=parts, masked=masked, **actions)
            preprocessor = spaces.GymPreprocessor(self.spec, env_id)
            self._runner = EnvRunner(env_id, env, preprocessor, self._frame_actions)
            self.steps: list[tuple[Any, ...]] = [(preprocessor(observation, info),)]
        except BaseException:
            env.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        with self._call:
            self._env.close()

    def step(self) -> None:
        actions = self.spec.actions
        allowed = self.steps[-1][0][-actions:] if self.spec.masked else np.ones(actions)
        with self._call:
            row = self._runner.decide(int(self._rng.choice(np.flatnonzero(allowed))))
            self.steps.append(row)
            _, _, _, _, terminated, truncated, *_ = row
            if terminated or truncated:
                self.steps.append((self._runner.reset(None),))

    def _frame_actions(self, output: int) -> list[Any]:
        return [env_action(self.spec, output)]


def _global_state() -> tuple[Any, ...]:
    legacy: Any = np.random.get_state()
    return random.getstate(), legacy[1].tobytes(), legacy[2]
