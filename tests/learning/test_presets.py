"""Each preset must learn the game, judged on seeds that it did not train on."""

import pytest
import torch

from actors.flight import Flight, scoring_games
from common.networks import QNetwork
from tests.helpers import make_config, train, wire


@pytest.mark.parametrize(
    ("preset", "updates", "pipes_per_death"),
    [("pixels", 4000, 20), ("state", 3000, 20), ("dqn", 6000, 5)],
)
def test_it_learns(preset, updates, pipes_per_death):
    torch.set_num_threads(1)
    system = train(wire(make_config(preset)), updates)
    network = QNetwork(system.config, system.spec)
    network.import_arrays(system.trainer.weights().arrays)
    env = system.config.env
    flight = Flight(scoring_games(env, range(1000, 1016)), network, env.stack)
    for _ in range(1500):
        flight.step()
    assert flight.skill().value > pipes_per_death
