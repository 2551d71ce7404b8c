import pytest

from common.seeding import Purpose, game_seeds
from common.skill import Skill


@pytest.mark.parametrize(
    ("deaths", "fewest", "most"),  # the exact Poisson limits, from the chi-squared distribution
    [
        (1, 0.025318, 5.5716),
        (10, 4.7954, 18.390),
        (100, 81.364, 121.63),
        (10**6, 998_041, 1_001_962),
    ],
)
def test_the_interval_is_poisson(deaths, fewest, most):
    assert Skill(1000, deaths).interval == pytest.approx((1000 / most, 1000 / fewest), rel=1e-4)


def test_with_no_death_there_is_only_a_lower_bound():
    assert Skill(900, 0).interval == (300, None)
    assert str(Skill(900, 0)).startswith("at least 300 pipes per death")


def test_worse_means_unlikely_by_chance():
    flawless = Skill(1000, 0)
    assert not Skill(996, 4).is_worse_than(flawless)  # 1 in 16
    assert Skill(995, 5).is_worse_than(flawless)  # 1 in 32
    assert not flawless.is_worse_than(Skill(995, 5))
    assert Skill(0, 30).is_worse_than(Skill(100, 30))


def test_training_selection_and_scoring_never_share_a_seed():
    training = {s for start in range(20) for s in game_seeds(0, Purpose.TRAINING, start, 100)}
    selection = game_seeds(0, Purpose.SELECTION, 0, 100)
    assert len(training) == 2000
    assert 2**54 < min(training) <= max(training) < min(selection)
