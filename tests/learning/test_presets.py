"""Each preset must learn the game, judged on seeds that it did not train on."""

import pytest
import torch

from actors.envs import task_for
from actors.envs.flappy.scoring import PipesPerDeath
from actors.scoring import EvalRollout
from common.networks import QNetwork
from tests.helpers import make_config, train, wire


@pytest.mark.parametrize(
    ("preset", "updates", "pipes_per_death"),
    [
        ("pixels", 4000, 20),
        ("state", 3000, 20),
        pytest.param("dqn", 6000, 5, marks=pytest.mark.slow),
    ],
)
def test_it_learns(preset, updates, pipes_per_death):
    torch.set_num_threads(1)
    system = train(wire(make_config(preset)), updates)
    network = QNetwork(system.config, system.spec)
    network.import_arrays(system.learner.weights().arrays)
    env = system.config.env
    flight = EvalRollout(
        task_for(env).for_scoring().make_envs(range(1000, 1016)), network, env.stack
    )
    for _ in range(1500):
        flight.step()
    assert PipesPerDeath.of_episodes(*flight.episodes()).value > pipes_per_death
