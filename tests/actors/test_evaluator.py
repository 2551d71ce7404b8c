from dataclasses import replace

import numpy as np
import pytest

from actors.agent import load_agent
from actors.envs import task_for
from actors.envs.base import StepResult
from actors.envs.flappy.scoring import FlappyEvalRules, PipesPerDeath
from actors.evaluator import Evaluator
from actors.scoring import score
from common.messages import Weights, WeightsId
from common.metrics import MeanReward
from common.networks import QNetwork
from common.reports import Best, HighScore
from deploy.runtime.executors import InlineExecutor
from deploy.runtime.serial import LocalWeightStore
from tests.helpers import Chain, make_config
from tests.stored.record import STORED


class Hazard(Chain):
    """One game that passes a pipe with each decision, and dies once in `lifetime()`."""

    def step(self, actions):
        self.age += 1
        terminated, one = self.age == self.lifetime(), np.ones(1, int)
        return StepResult(
            np.zeros((1, 3), np.float32), 0.0 * one, one, 1 * ~terminated, terminated, one < 0, one
        )


class Bench:
    """A bird's lifetime is written into its weights, so an older agent keeps its own."""

    def __init__(self, best=None, record=None, **changes):
        config = make_config(evaluator__pipes=1000, evaluator__deaths=30, **changes)
        self.games, self.weight_store = Hazard(1), LocalWeightStore()
        self.weights = Weights(WeightsId(0, 0), 0, QNetwork(config, Chain.SPEC).export_arrays())
        if best is not None:
            best = Best(self.with_lifetime(best[0]), best[1], record)
        self.evaluator = Evaluator(
            config, Chain.SPEC, self.games, self.weight_store, InlineExecutor(), best
        )
        self.games.lifetime = lambda: int(self.evaluator._network.head.bias.detach()[0])
        self.publish(0)

    def with_lifetime(self, lifetime):
        arrays = self.weights.arrays
        bias = np.full_like(arrays["head.bias"], lifetime or -1)
        return replace(self.weights, arrays=arrays | {"head.bias": bias})

    def publish(self, decisions, lifetime=None):
        id_, total = WeightsId(0, self.weights.id.version + 1), self.weights.decisions + decisions
        self.weights = replace(self.with_lifetime(lifetime), id=id_, decisions=total)
        self.weight_store.publish(self.weights)
        self.evaluator.step()
        while self.evaluator.step():
            pass
        return self.evaluator.report()

    def wins(self, lifetime):
        best = self.publish(10**6, lifetime).best
        return best is not None and best.weights.id == self.weights.id


def test_a_bird_that_never_dies_is_judged_and_the_newer_one_wins():
    bench = Bench()
    assert bench.publish(10**6).evaluations[-1].skill == PipesPerDeath(1000, 0)
    assert bench.wins(None)


def test_a_round_ends_early_once_the_run_is_twice_as_old():
    bench = Bench(evaluator__share=0.1)
    bench.games.lifetime = lambda: -1
    assert not bench.publish(3000).evaluations  # That pays for about 380 of the 1,000 pipes.
    assert not bench.publish(1000).evaluations
    first = bench.publish(5000).evaluations[0].skill
    assert 400 < first.pipes < 700 and not first.deaths


def test_a_bird_that_died_once_does_not_replace_one_that_never_did():
    bench = Bench()
    assert bench.wins(None) and not bench.wins(900)


def test_the_newer_wins_unless_it_is_shown_to_be_worse():
    bench = Bench()
    assert [bench.wins(lifetime) for lifetime in (20, 17, 5, 30)] == [True, True, False, True]


def test_a_slow_decline_does_not_win_step_by_step():
    bench = Bench()
    wins = [bench.wins(lifetime) for lifetime in (30, 25, 20, 16, 12, 10, 8)]
    assert wins[1] and not any(wins[-3:])


def test_the_best_agent_of_an_earlier_start_still_counts():
    assert not Bench(best=(None, PipesPerDeath(30_000, 0))).wins(20)


def test_a_score_from_an_earlier_start_is_measured_again_under_today_s_limits():
    earlier = PipesPerDeath(30_000, 1)
    assert Bench(best=(20, earlier)).wins(20)
    assert not Bench(best=(20, earlier), record=HighScore(earlier)).wins(20)


def test_it_keeps_to_its_share_of_the_work():
    report = Bench(evaluator__share=0.01, learner__batch_size=1).publish(20_000)
    assert report.decisions == pytest.approx(200, abs=1)
    assert not report.evaluations


def test_the_last_weights_are_judged_within_that_share():
    bench = Bench(evaluator__share=0.01, learner__batch_size=1)
    assert bench.evaluator.evaluate_final(replace(bench.weights, decisions=30_000), seconds=60)
    assert bench.evaluator.report().best.skill.stored() == (pytest.approx(300, abs=3), 0)


@pytest.mark.parametrize(("pipes", "wins"), [(400, True), (250, False)])
def test_last_weights_that_never_die_win_a_shorter_round_unless_it_is_far_shorter(pipes, wins):
    flawless = PipesPerDeath(1000, 0)
    bench = Bench((None, flawless), HighScore(flawless), evaluator__share=0.01)
    last = replace(bench.with_lifetime(None), id=WeightsId(1, 0), decisions=100 * pipes)
    assert bench.evaluator.evaluate_final(last, seconds=60)
    assert (bench.evaluator.report().best.weights.id == last.id) == wins


@pytest.mark.parametrize(("lifetime", "wins"), [(8, True), (100, False)])
def test_last_weights_that_run_out_of_time_win_only_if_they_are_clearly_better(lifetime, wins):
    earlier = PipesPerDeath(30 * lifetime, 30)
    bench = Bench((lifetime, earlier), HighScore(earlier))
    last = replace(bench.with_lifetime(None), id=WeightsId(1, 0), decisions=10**6)
    assert bench.evaluator.evaluate_final(last, 60, lambda: bench.games.age[0] >= 60) == wins
    best = bench.evaluator.report().best
    assert (best is not None and best.weights.id == last.id) == wins


@pytest.fixture(scope="module")
def stored_agent():
    """Its first pipes are much safer than its later ones. Comes with its whole-episode score."""
    agent = load_agent(STORED / "format-1" / "state")
    return agent, score(agent, "simulator", 0, lambda _: False, episodes=256).skill.value


@pytest.mark.parametrize(("games", "pipes"), [(256, 100_000), (256, 2_000)])
def test_rounds_agree_with_whole_episodes_however_many_games_play(stored_agent, games, pipes):
    agent, truth = stored_agent
    config = make_config(
        network__width=16, evaluator__games=games, evaluator__pipes=pipes, evaluator__share=1
    )
    skills = []
    for seed in range(6):
        seeds = range(
            10**6 + 1000 * seed, 10**6 + 1000 * seed + FlappyEvalRules(config.evaluator).envs
        )
        envs = task_for(config.env).for_scoring().make_envs(seeds)
        evaluator = Evaluator(config, agent.spec, envs, LocalWeightStore(), InlineExecutor())
        evaluator.evaluate_final(Weights(WeightsId(0, 0), 10**9, agent.network.export_arrays()), 60)
        skills.append(evaluator.report().best.skill)
    assert sum(low <= truth <= high for low, high in (skill.interval for skill in skills)) >= 5
    assert PipesPerDeath(
        *np.sum([skill.stored() for skill in skills], axis=0)
    ).value == pytest.approx(truth, rel=0.25)


def test_scores_of_episodes_with_a_low_cap_cover_the_whole_episodes_score(stored_agent):
    agent, truth = stored_agent
    for max_pipes in (10, 30, 100):
        low, high = score(agent, "simulator", 10**6, lambda _: False, 256, max_pipes).interval
        assert low <= truth <= high


class Paid(Chain):
    """Two games that earn `pay` with each decision; one lasts 1 decision and the other 9."""

    pay = 1.0

    def step(self, actions):
        playing = self.age < [1, 9]
        self.age += 1
        seen, ended = np.zeros((2, 3), np.float32), self.age == [1, 9]
        return StepResult(
            seen, self.pay * playing, 1 * playing, 0 * ended, ended, ended & False, ended
        )


def test_in_another_environment_a_round_is_one_whole_episode_of_each_game():
    config = make_config("vector", env__id="Paid-v0", network__width=4)
    games = Paid(2)
    evaluator = Evaluator(config, Chain.SPEC, games, LocalWeightStore(), InlineExecutor())
    weights = Weights(WeightsId(0, 0), 0, QNetwork(config, Chain.SPEC).export_arrays())

    def best(pay, version):
        games.pay = pay
        evaluator.evaluate_final(replace(weights, id=WeightsId(0, version)), seconds=60)
        return evaluator.report().best

    assert best(1.0, 1).skill == MeanReward(2, 10, 82)
    assert best(0.9, 2)


def test_a_run_of_equal_agents_turns_few_of_them_away():
    rng, config = np.random.default_rng(0), make_config("vector", env__id="Paid-v0")
    arrays, refused = QNetwork(config, Chain.SPEC).export_arrays(), []
    for _ in range(30):
        evaluator = Evaluator(config, Chain.SPEC, Paid(2), LocalWeightStore(), InlineExecutor())
        for version in range(60):
            weights = Weights(WeightsId(0, version), 0, arrays)
            evaluator._compare_with_best(weights, MeanReward.of(rng.normal(100, 20, 16)))
            refused.append(evaluator.report().best is None)
    assert 0 < np.mean(refused) < 0.06
