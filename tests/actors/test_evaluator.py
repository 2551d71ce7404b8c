from dataclasses import replace

import numpy as np
import pytest

from actors.envs.games import Outcome
from actors.evaluator import Evaluator
from common.messages import Weights, WeightsId
from common.networks import QNetwork
from common.skill import Returns, Skill
from deploy.hosting.serial import Board, Inline
from tests.helpers import Chain, make_config


class Hazard(Chain):
    """One game that passes a pipe with each decision, and dies once in `lifetime`."""

    lifetime = None

    def step(self, actions):
        self.age += 1
        died, one = self.age == self.lifetime, np.ones(1, int)
        return Outcome(np.zeros((1, 3), np.float32), 0.0 * one, one, 1 * ~died, died, one < 0, one)


class Bench:
    def __init__(self, record=None, **changes):
        config = make_config(evaluator__pipes=1000, network__width=4, **changes)
        self.games, self.board = Hazard(1), Board()
        self.evaluator = Evaluator(config, Chain.SPEC, self.games, self.board, Inline(), record)
        self.weights = Weights(WeightsId(0, 0), 0, QNetwork(config, Chain.SPEC).export_arrays())
        self.publish(0)

    def publish(self, decisions):
        id_, total = WeightsId(0, self.weights.id.version + 1), self.weights.decisions + decisions
        self.weights = replace(self.weights, id=id_, decisions=total)
        self.board.publish(self.weights)
        self.evaluator.step()
        while self.evaluator.step():
            pass
        return self.evaluator.report()

    def wins(self, lifetime):
        self.games.lifetime = lifetime
        best = self.publish(10**6).best
        return best is not None and best.weights.id == self.weights.id


def test_a_bird_that_never_dies_is_judged_and_the_newer_one_wins():
    bench = Bench()
    assert bench.publish(10**6).evaluations[0].skill == Skill(1000, 0)
    assert bench.wins(None)


def test_the_newer_wins_unless_it_is_shown_to_be_worse():
    bench = Bench()
    assert [bench.wins(lifetime) for lifetime in (50, 40, 10, 200)] == [True, True, False, True]


def test_a_slow_decline_does_not_win_step_by_step():
    bench = Bench()
    wins = [bench.wins(lifetime) for lifetime in (100, 80, 64, 50, 40, 32, 25)]
    assert wins[1] and not any(wins[-3:])


def test_the_record_of_an_earlier_start_still_counts():
    assert not Bench(record=Skill(30_000, 1)).wins(20)


def test_it_keeps_to_its_share_of_the_work():
    report = Bench(evaluator__share=0.01, learner__batch_size=1).publish(20_000)
    assert report.decisions == pytest.approx(200, abs=1)
    assert not report.evaluations


def test_the_last_weights_are_judged_within_that_share():
    bench = Bench(evaluator__share=0.01, learner__batch_size=1)
    bench.evaluator.judge_last(replace(bench.weights, decisions=20_000))
    assert bench.evaluator.report().best.skill == (pytest.approx(200, abs=1), 0)


class Paid(Chain):
    """Two games that earn `pay` with each decision; one lasts 1 decision and the other 9."""

    pay = 1.0

    def step(self, actions):
        playing = self.age < [1, 9]
        self.age += 1
        seen, ended = np.zeros((2, 3), np.float32), self.age == [1, 9]
        return Outcome(
            seen, self.pay * playing, 1 * playing, 0 * ended, ended, ended & False, ended
        )


def test_in_another_environment_a_round_is_one_whole_episode_of_each_game():
    config = make_config("vector", env__id="Paid-v0", network__width=4)
    games = Paid(2)
    evaluator = Evaluator(config, Chain.SPEC, games, Board(), Inline())
    weights = Weights(WeightsId(0, 0), 0, QNetwork(config, Chain.SPEC).export_arrays())

    def best(pay):
        games.pay = pay
        evaluator.judge_last(weights)
        return evaluator.report().best

    assert best(1.0).skill == Returns(2, 10, 82)
    assert best(0.9) and not best(-2.0)
