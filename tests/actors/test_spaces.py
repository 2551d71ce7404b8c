"""Environments other than Flappy Bird."""

from itertools import count

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete

from actors.envs import env_spec, task_for
from common import settings
from common.errors import InputError
from common.seeding import Purpose, game_seeds
from deploy.driver.plan import with_suitable_preset

NUMBERS = count()


class Probe(gymnasium.Env):
    """Shows its space's upper bound, pays the action, and never ends."""

    def __init__(self, seen, actions):
        self.observation_space, self.action_space = seen, actions

    def reset(self, *, seed=None, options=None):
        np.random.RandomState(seed)  # as older environments do; it takes only 32 bits
        return self.observation_space.high, {}

    def step(self, action):
        assert action in self.action_space
        return self.observation_space.high, action, False, False, {}


def config_for(seen, actions=None, **given):
    name = f"Probe{next(NUMBERS)}-v0"
    gymnasium.register(name, lambda: Probe(seen, actions or Discrete(2)))
    layer = {key.replace("__", "."): value for key, value in given.items()}
    return settings.from_preset(with_suitable_preset({"env.id": name} | layer))


@pytest.mark.parametrize(
    ("seen", "shape"),
    [
        (Box(0, 255, (210, 160, 3), np.uint8), (84, 84)),
        (Box(0, 255, (3, 40, 30), np.uint8), (44, 36)),
        (Box(0, 255, (4, 84, 84), np.uint8), (84, 84)),
        (Box(0, 1, (20, 100), np.uint8), (20, 84)),
        (Box(-1, 1, (32, 32, 1), np.float32), (36, 36)),
    ],
    ids=str,
)
def test_images_in_any_layout_and_range_become_gray_bytes(seen, shape):
    config = config_for(seen)
    frames = task_for(config.env).make_envs([0]).reset(np.arange(1))
    assert config.preset == "image" and env_spec(config).shape == shape
    assert frames.shape == (1, *shape) and frames.dtype == np.uint8 and (frames == 255).all()


def test_a_small_grid_is_a_vector_and_only_bounded_values_are_scaled():
    assert env_spec(config_for(Box(0, 255, (7, 7, 3), np.uint8))).shape == (147,)
    largest = np.finfo(np.float32).max
    bounds = np.array([[0, -np.inf, -largest, 3], [8, np.inf, largest, 3]], np.float32)
    spec = env_spec(config_for(Box(*bounds)))
    assert (spec.center, spec.scale) == ((4, 0, 0, 0), (0.5, 1, 1, 1))


def test_actions_keep_their_numbers_are_held_and_equally_likely():
    config = config_for(
        Box(0, 1, (1,)), Discrete(4, start=5), env__frame_skip=3, env__frame_limit=5
    )
    games = task_for(config.env).make_envs(game_seeds(0, Purpose.SELECTION, 0, 2))
    games.reset(np.arange(2))
    first, second = (games.step(np.array([0, 3])) for _ in range(2))
    assert (first.rewards.tolist(), second.rewards.tolist()) == ([15, 24], [10, 16])
    assert second.truncated.all() and not (first.truncated.any() or second.terminated.any())
    assert env_spec(config).random_policy == (0.25,) * 4


@pytest.mark.parametrize(
    ("seen", "actions", "named"),
    [
        (Dict(a=Box(0, 1)), None, "Dict observation"),
        (Box(0, 1), MultiDiscrete([2, 2]), "MultiDiscrete action"),
        (Box(0, 1, (10, 100, 100)), None, r"shape \(10, 100, 100\)"),
        (Box(0, 1), Discrete(10**9), "1,000,000,000 actions"),
    ],
)
def test_a_space_that_cannot_be_learned_is_refused_by_name(seen, actions, named):
    with pytest.raises(InputError, match=named):
        env_spec(config_for(seen, actions))


def test_a_reward_may_be_an_array_of_one_but_must_be_finite(monkeypatch):
    games = task_for(config_for(Box(0, 1, (1,))).env).make_envs([0])
    (seen,) = games.reset(np.arange(1))
    rewards = iter([np.array([2.5]), np.nan])
    monkeypatch.setattr(Probe, "step", lambda *_: (seen, next(rewards), False, False, {}))
    assert games.step(np.zeros(1, int)).rewards.tolist() == [2.5]
    with pytest.raises(InputError, match="gave a reward that is NaN"):
        games.step(np.zeros(1, int))


@pytest.mark.parametrize("shape", [(3,), (32, 32)])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_an_observation_that_is_not_finite_is_refused_in_pictures_too(shape, value, monkeypatch):
    games = task_for(config_for(Box(0, 1, shape)).env).make_envs([0])
    games.reset(np.arange(1))
    seen = np.full(shape, value, np.float32)
    monkeypatch.setattr(Probe, "step", lambda *_: (seen, 0, False, False, {}))
    with pytest.raises(InputError, match="gave an observation that is NaN or infinite"):
        games.step(np.zeros(1, int))
