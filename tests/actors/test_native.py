"""An environment's own vector form, against the plain loop."""

import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from actors.envs import env_spec, task_for
from actors.envs.native import NativeVectorEnv
from actors.exploration import EpsilonGreedy
from actors.rollout import Rollout
from common.networks import QNetwork
from tests.helpers import make_config


def transitions(config, envs):
    """Those of each episode's steps, as plain values, and the episodes."""
    spec = env_spec(config)
    explorer = EpsilonGreedy(config.explore, spec, range(len(envs)), np.random.default_rng(0))
    explorer.choose = lambda q: q.argmax(axis=1)  # the network only ever picks one action
    network = QNetwork(config, spec)
    network.head.weight.data.zero_()
    network.head.bias.data[:] = network.head.bias.new_tensor(range(spec.actions + 1))
    rollout = Rollout(config, envs, network, explorer, 0)
    for _ in range(60):
        rollout.decide()
    _, frames, rows, _, _, episodes = rollout.cut()
    stacks = [
        frames[rows[name]].reshape(len(rows), -1) for name in ("observation", "next_observation")
    ]
    return np.column_stack([*stacks, rows["reward"], rows["discount"]]), episodes


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("env_id", ["CartPole-v1", "tests.odd_envs:Masked-v0"])
def test_it_gives_the_plain_loop_s_transitions_in_each_autoreset_mode(mode, env_id):
    config = make_config("vector", env__id=env_id, env__stack=2, env__frame_limit=9)
    task = task_for(config.env)
    vector = SyncVectorEnv([task.make_env], autoreset_mode=mode)
    ours, our_episodes = transitions(config, NativeVectorEnv(env_id, vector, env_spec(config), 7))
    plain, episodes = transitions(config, task.make_envs([7]))
    assert len(ours) > 45 and np.array_equal(ours[:45], plain[:45])
    assert our_episodes[:5].tolist() == episodes[:5].tolist()


@pytest.mark.parametrize(
    ("changes", "is_native"),
    [
        ({}, True),
        ({"env__frame_skip": 2}, False),
        ({"env__wrappers": "FlattenObservation"}, False),
        ({"env__id": "Acrobot-v1"}, False),
    ],
)
def test_it_is_used_only_where_it_is_the_same_task(changes, is_native):
    config = make_config("vector", **{"env__id": "CartPole-v1"} | changes)
    envs = task_for(config.env).make_training_envs([1, 2])
    assert isinstance(envs, NativeVectorEnv) == is_native
