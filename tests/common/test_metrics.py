from math import inf

import numpy as np
import pytest
from scipy import stats

from actors.envs.flappy.scoring import PipesPerDeath, interval_of_episodes
from common.metrics import MeanReward
from common.seeding import Purpose, game_seeds

TRIALS = 1500
NOISE = 0.017  # three standard errors of a share near 5%, in that many trials


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def whole_episodes(rng, pipes_per_death, count):
    return rng.geometric(1 / (1 + pipes_per_death), count) - 1


@pytest.mark.parametrize("deaths", [1, 10, 1000])
def test_the_interval_is_the_exact_binomial_one(deaths):
    exact = stats.binomtest(1000, 1000 + deaths).proportion_ci()
    assert PipesPerDeath(1000, deaths).interval == pytest.approx([p / (1 - p) for p in exact])


@pytest.mark.parametrize("truth", [0.3, 2, 10, 300])
@pytest.mark.parametrize("episodes", [5, 30])
def test_the_interval_of_pipes_per_death_covers_the_truth(rng, truth, episodes):
    totals = whole_episodes(rng, truth, (TRIALS, episodes)).sum(1)
    intervals = [PipesPerDeath(int(pipes), episodes).interval for pipes in totals]
    assert 0.95 - NOISE < np.mean([low <= truth <= high for low, high in intervals]) < 0.999


@pytest.mark.parametrize("episodes", [2, 3, 5, 30])
def test_the_interval_of_a_mean_reward_covers_the_truth(rng, episodes):
    intervals = [MeanReward.of(row).interval for row in rng.normal(7, 3, (TRIALS, episodes))]
    covered = np.mean([low <= 7 <= high for low, high in intervals])
    assert covered == pytest.approx(0.95, abs=NOISE)


@pytest.mark.parametrize("truth", [0.5, 3, 100])
def test_an_equal_bird_is_called_worse_at_most_once_in_twenty(rng, truth):
    pairs = whole_episodes(rng, truth, (TRIALS, 2, 30)).sum(2).tolist()
    worse = [
        PipesPerDeath(first, 30).is_worse_than(PipesPerDeath(second, 30)) for first, second in pairs
    ]
    assert np.mean(worse) < 0.05 + NOISE


@pytest.mark.parametrize("episodes", [3, 32])
def test_equal_rewards_are_called_worse_at_most_once_in_twenty(rng, episodes):
    pairs = rng.normal(7, 3, (TRIALS, 2, episodes))
    worse = [MeanReward.of(first).is_worse_than(MeanReward.of(second)) for first, second in pairs]
    assert 0.01 < np.mean(worse) < 0.05 + NOISE


@pytest.mark.parametrize("early_risk", [1 / 2000, 1 / 60])
@pytest.mark.parametrize("cut_at", [60, 200])
def test_episodes_that_are_cut_short_are_judged_as_whole_ones_would_be(rng, early_risk, cut_at):
    """The first 20 pipes are much safer, or much riskier, than the later ones."""

    def scores(count):
        early = rng.geometric(early_risk, count) - 1
        return np.where(early < 20, early, 20 + whole_episodes(rng, 300, count))

    truth, covered = scores(10**6).mean(), []
    for _ in range(300):
        flown = scores(64)
        ended, unfinished = flown[flown < cut_at], np.full((flown >= cut_at).sum(), cut_at)
        low, high = interval_of_episodes(ended, unfinished)
        covered.append(low <= truth <= high)
    assert np.mean(covered) > 0.92
    flown = scores(20_000)
    ended, unfinished = flown[flown < cut_at], np.full((flown >= cut_at).sum(), cut_at)
    assert PipesPerDeath.estimate(ended, unfinished).value == pytest.approx(truth, rel=0.15)


def test_with_no_death_there_is_only_a_lower_bound():
    assert PipesPerDeath(900, 0).interval == (pytest.approx(300, abs=1), inf)
    assert str(PipesPerDeath(900, 0)).startswith("at least 300 pipes per death")


@pytest.mark.parametrize("pipes", [0, 1, 900])
def test_fewer_deaths_in_the_same_pipes_always_rank_higher(pipes):
    ranks = [PipesPerDeath(pipes, deaths).rank for deaths in range(6)]
    assert all(fewer > more for fewer, more in zip(ranks, ranks[1:], strict=False))  # noqa: RUF007


def test_a_few_more_pipes_do_not_outrank_a_round_without_a_death():
    assert PipesPerDeath(96_916, 1).rank < PipesPerDeath(96_882, 0).rank
    assert PipesPerDeath(96_916, 1).rank > PipesPerDeath(1000, 0).rank


def test_worse_means_unlikely_by_chance():
    flawless = PipesPerDeath(1000, 0)
    assert not PipesPerDeath(996, 4).is_worse_than(flawless)  # 1 in 16
    assert PipesPerDeath(995, 5).is_worse_than(flawless)  # 1 in 32
    assert not flawless.is_worse_than(PipesPerDeath(995, 5))
    assert PipesPerDeath(0, 30).is_worse_than(PipesPerDeath(100, 30))


def test_an_agent_that_fails_once_is_worse_than_one_that_never_varies():
    flawless, flawed = (MeanReward.of(np.array([500] * 31 + [last])) for last in (500, 200))
    assert flawed.is_worse_than(flawless)
    assert not flawless.is_worse_than(flawed) and not flawless.is_worse_than(flawless)


def test_training_selection_and_scoring_never_share_a_seed():
    training = {s for start in range(20) for s in game_seeds(0, Purpose.TRAINING, start, 100)}
    selection = game_seeds(0, Purpose.SELECTION, 0, 100)
    assert len(training) == 2000
    assert 2**54 < min(training) <= max(training) < min(selection)
