"""The real actor, replay and learner must find Q-values that are known exactly."""

import numpy as np
import pytest

from tests.helpers import Chain, make_config, train, wire

GAMMA = 0.8


def true_q(epsilon, rewards):
    """Of the epsilon-greedy policy, by iterating Bellman's equation."""
    q = np.zeros((3, 2))
    for _ in range(300):
        value = GAMMA * ((1 - epsilon) * q.max(axis=1) + epsilon * q.mean(axis=1))
        q = rewards + np.array([[value[0], value[1]], [0, value[2]], [value[2], 0]])
    return q


def learned_q(epsilon=1.0, **changes):
    settings = {
        "actor__games": 32,
        "actor__chunk_decisions": 4,
        "explore__decisions": 0,
        "explore__high": epsilon,
        "explore__low": epsilon,
        "replay__capacity": 8000,
        "replay__min_size": 200,
        "replay__ratio": 4,
        "replay__sampling": "uniform",
        "network__width": 32,
        "reward__game": 1,
        "reward__death": 0,
        "learner__loss": "huber",
        "learner__precision": "fp32",
        "learner__gamma": GAMMA,
        "learner__n_step": 1,
        "learner__stop_at_random": False,
        "learner__lr_floor": 0.1,
        "learner__lr": 5e-3,
        "learner__lr_half_life": 300,
        "learner__batch_size": 128,
        "learner__prefetch": 4,
        "learner__publish_every": 16,
        "learner__target_sync": 25,
    }
    system = train(wire(make_config(**settings | changes), Chain.SPEC, Chain(32, limit=4)), 1000)
    return system.learner.rule.online.predict(np.eye(3, dtype=np.float32)[..., np.newaxis])


@pytest.mark.parametrize(
    ("changes", "policy_epsilon"),
    [
        ({"learner__target": "dqn", "network__dueling": False, "learner__loss": "squared"}, 0),
        ({"learner__target": "double-dqn", "replay__sampling": "prioritized"}, 0),
        ({"learner__target": "expected-sarsa", "learner__target_epsilon": 0.4}, 0.4),
        ({"learner__target": "sarsa", "learner__loss": "squared", "epsilon": 0.5}, 0.5),
        ({"learner__target": "sarsa", "learner__loss": "squared", "learner__n_step": 3}, 1),
        ({"learner__n_step": 3, "learner__stop_at_random": True, "replay__capacity": 4000}, 0),
    ],
    ids=str,
)
def test_q_values_converge_despite_a_tight_time_limit(changes, policy_epsilon):
    expected = true_q(policy_epsilon, np.array([[0, 0], [-1, 0], [0, 1]]))
    assert learned_q(**changes) == pytest.approx(expected, abs=0.05)


def test_the_logistic_loss_learns_the_chance_of_an_ending():
    changes = {"reward__game": 0, "reward__death": -1, "learner__target_epsilon": 0.5}
    changes["learner__target"] = "expected-sarsa"
    expected = true_q(0.5, np.array([[0, 0], [-1, 0], [0, -1]]))
    assert learned_q(learner__loss="logistic", **changes) == pytest.approx(expected, abs=0.03)
