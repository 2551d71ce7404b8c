import numpy as np
import pytest

from actors.exploration import EpsilonGreedy
from common.config import ExploreConfig
from common.spec import Spec


def explorer(games, **settings):
    spec = Spec((1,), "float32", (0.8, 0.2))
    return EpsilonGreedy(ExploreConfig(**settings), spec, games, np.random.default_rng(0))


def test_one_epsilon_falls_linearly():
    policy = explorer(range(3), start=1, high=0.1, low=0.1, decisions=1000)
    for decisions, expected in [(0, 1), (500, 0.55), (1000, 0.1), (2**40, 0.1)]:
        policy.anneal(decisions)
        assert policy.epsilons == pytest.approx([expected] * 3)


@pytest.mark.parametrize("games", [range(64), range(23 * 64, 24 * 64), range(24 * 64)])
def test_any_actors_cover_the_ladder_evenly(games):
    epsilons = explorer(games, high=0.1, low=1e-5, decisions=0).epsilons
    shares = np.histogram(np.log10(epsilons), bins=4, range=(-5, -1))[0] / len(games)
    assert shares == pytest.approx([0.25] * 4, abs=0.035)
    assert len(set(epsilons)) == len(games)


@pytest.mark.parametrize(("epsilon", "flaps"), [(0, 0), (0.5, 0.1), (1, 0.2)])
def test_random_actions_follow_the_random_policy(epsilon, flaps):
    actions = explorer(range(20_000), start=epsilon).choose(np.tile([1.0, 0.0], (20_000, 1)))
    assert actions.mean() == pytest.approx(flaps, abs=0.01)


def test_held_random_actions_come_in_runs_and_keep_epsilon_s_share():
    policy = explorer(range(200), high=0.2, low=0.2, decisions=0, hold=6)
    greedy = np.tile([1.0, 0.0], (200, 1))
    flaps = np.array([policy.choose(greedy) for _ in range(1000)]) == 1
    assert flaps.mean() == pytest.approx(0.2 * 0.2, rel=0.1)
    assert flaps.sum() / (flaps[1:] & ~flaps[:-1]).sum() == pytest.approx(6, rel=0.1)
