"""Environments other than Flappy Bird."""

from itertools import count

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Sequence

from actors.envs import env_spec, spaces, task_for
from actors.envs.base import env_action
from common import settings
from common.errors import InputError
from common.seeding import Purpose, game_seeds
from common.spec import Spec
from deploy.driver.plan import with_suitable_preset
from deploy.runtime import resources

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
def test_for_a_network_of_gray_pictures_any_image_becomes_one(seen, shape):
    config = config_for(seen, network__kind="small-cnn")
    frames = task_for(config.env).make_envs([0]).reset(np.arange(1))
    assert config.preset == "image" and env_spec(config).shape == shape
    assert frames.shape == (1, *shape) and frames.dtype == np.uint8 and (frames == 255).all()


@pytest.mark.parametrize(
    ("seen", "shape", "stack"),
    [
        (Box(0, 255, (210, 160, 3), np.uint8), (210, 160, 3), 4),
        (Box(0, 255, (2, 84, 84), np.uint8), (84, 84, 2), 4),
        (Box(0, 255, (84, 84, 12), np.uint8), (84, 84, 12), 1),
        (Box(0, 255, (4, 30, 40, 3), np.uint8), (30, 40, 12), 1),
        (Box(0, 1, (8, 8, 111), bool), (8, 8, 111), 1),
        (Box(0, 1, (20, 30)), (20, 30, 1), 4),
        (Box(-9, 9, (20, 30)), (600,), 1),
        (Box(0, 2, (3, 3, 2), np.int8), (18,), 1),
    ],
    ids=str,
)
def test_grids_keep_every_cell_and_channel_and_fit_in_memory(seen, shape, stack, monkeypatch):
    monkeypatch.setattr(resources, "usable_memory", lambda: 4 * 10**9)
    config = config_for(seen)
    spec, observation = env_spec(config), seen.sample()
    assert ([part.shape for part in spec.parts], config.env.stack) == ([shape], stack)
    frame = task_for(config.env).make_preprocessor(spec)(observation, {})
    assert np.array_equal(np.sort(frame), np.sort(observation.ravel()))
    assert resources.replay_bytes(config, spec) < 2 * 10**9


@pytest.mark.parametrize(
    "mask",
    [(np.int8([0, 1]), np.int8([1, 0, 1])), [0, 1, 1, 0, 1], np.array([0, 0, 0, 1, 0, 1])],
    ids=["tuple", "joined", "combinations"],
)
def test_a_mask_of_combined_actions_may_be_given_by_part(mask):
    parts = spaces.parts_of(Box(0, 1), "", keep_grids=False)
    actions = spaces.action_fields(MultiDiscrete([2, 3]), "")
    spec = Spec((7,), "float32", parts=parts, masked=True, **actions)
    frame = spaces.GymPreprocessor(spec, "")([0.5], {"action_mask": mask})
    assert [env_action(spec, each).tolist() for each in np.flatnonzero(frame[1:])] == [
        [1, 0],
        [1, 2],
    ]


def test_scaling_by_bounds_leaves_unbounded_values_alone():
    largest = np.finfo(np.float32).max
    bounds = np.array([[0, -np.inf, -largest, 3], [8, np.inf, largest, 3]], np.float32)
    spec = env_spec(
        config_for(Box(*bounds), preset="vector", env__scale_by="bounds", env__action_mask=False)
    )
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
        (Dict(a=Sequence(Box(0, 1))), None, "Sequence observation"),
        (Box(0, 1), Box(0, 1), "Box action"),
        (Box(0, 1), MultiDiscrete([9] * 4), "6,561 actions"),
        (Box(0, 1, (100_000,)), None, "100,000 values"),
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
