from types import SimpleNamespace

import numpy as np

from actors.exploration import EpsilonGreedy
from actors.rollout import Rollout
from tests.helpers import Chain, make_config


def test_cut_off_episodes_do_not_shorten_held_actions():
    config = make_config(learner__n_step=1, explore__hold=6)
    network = SimpleNamespace(predict=lambda stacks: np.zeros((len(stacks), 2)))

    def actions(limit):
        explorer = EpsilonGreedy(config.explore, Chain.SPEC, range(4), np.random.default_rng(0))
        rollout = Rollout(config, Chain(4, limit), network, explorer, 0)
        for _ in range(50):
            rollout.decide()
        return rollout.cut().transitions["action"].tolist()

    assert actions(limit=1) == actions(limit=1000)
    assert set(actions(limit=1)) == {0, 1}
