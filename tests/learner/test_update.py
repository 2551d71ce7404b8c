"""The update rule, against values worked out by hand."""

import math

import pytest
import torch
from torch import nn, tensor

from common.config import LearnerConfig
from common.errors import InputError
from common.heads import HEADS, Head
from common.networks import QNetwork
from common.spec import Spec
from learner.update import OPTIMIZERS, Batch, QLearning
from tests.helpers import make_config

SPEC = Spec((1,), "float32", (0.75, 0.25))


class Table(nn.Module):
    """A network that looks its outputs up by state."""

    q_values, preferences, masked = QNetwork.q_values, QNetwork.preferences, QNetwork.masked
    returns = QNetwork.returns
    _mask_size, has_own_layers = 0, False

    def __init__(self, rows, loss):
        super().__init__()
        self.rows = nn.Parameter(tensor(rows))
        vars(self)["head"] = HEADS[loss](1, 2, False)  # so that its weights are no parameters

    def forward(self, states):
        return self.rows[states]


def batch(learning, reward, discount, importance=1.0):
    """From state 0 by action 1 to state 1, where action 1 followed."""
    values = (0, 1, reward, discount, 1, learning.next_q(tensor([1]))[0].tolist(), 1, importance)
    return Batch(*(tensor([value]) for value in values))


def rule(rows, **settings):
    config = LearnerConfig(**{"loss": "huber", "optimizer": "sgd", "lr": 1.0} | settings)
    return QLearning(config, SPEC, Table(rows, config.loss))


@pytest.mark.parametrize(
    ("target", "online_next", "value"),
    [
        ("dqn", [0.0, 9.0], 4),
        ("double-dqn", [0.0, 9.0], 2),
        ("double-dqn", [9.0, 0.0], 4),
        ("sarsa", [9.0, 0.0], 2),
        ("expected-sarsa", [0.0, 9.0], 0.8 * 4 + 0.2 * (0.75 * 4 + 0.25 * 2)),
    ],
)
def test_targets(target, online_next, value):
    learning = rule([[0.0, 0.0], [4.0, 2.0]], target=target, target_epsilon=0.2)
    learning.online.rows.data[1] = tensor(online_next)
    assert learning.target_values(batch(learning, 1.0, 0.5)).item() == pytest.approx(
        1 + 0.5 * value
    )
    assert learning.target_values(batch(learning, -1.0, 0.0)).item() == -1


@pytest.mark.parametrize(
    ("target", "values", "expected"),
    [("dqn", [5.0, 1.0], 3 - 0.5 * 4), ("dqn", [0.0, 1.0], 3), ("sarsa", [5.0, 1.0], 3)],
)
def test_advantage_learning_lowers_the_target_of_a_worse_action(target, values, expected):
    learning = rule([values, [0.0, 0.0]], target=target, action_gap=0.5)
    assert learning.update(batch(learning, 3.0, 0.0)).errors.item() == expected - values[1]


@pytest.mark.parametrize(
    ("settings", "importance", "loss", "moved"),
    [
        ({"loss": "huber"}, 1.0, 2.5, 1),
        ({"loss": "squared"}, 1.0, 9, 6),
        ({"loss": "squared"}, 0.5, 4.5, 3),
        ({"loss": "squared", "max_grad_norm": 2}, 1.0, 9, 2),
        ({"loss": "squared", "optimizer": "adam", "lr": 0.1}, 1.0, 9, 0.1),
        ({"loss": "squared", "optimizer": "rmsprop"}, 1.0, 9, 6 / (6 + 0.01)),
    ],
)
def test_one_update_moves_only_the_action_taken(settings, importance, loss, moved):
    learning = rule([[0.0, 0.0], [4.0, 2.0]], target="dqn", **settings)
    result = learning.update(batch(learning, 1.0, 0.5, importance))
    assert (result.loss.item(), result.errors.item()) == (loss, 3)
    assert learning.online.rows.flatten().tolist() == pytest.approx([0, moved, 4, 2], rel=1e-5)
    assert learning.target.rows[0, 1] == 0
    learning.sync_target()
    assert torch.equal(learning.target.rows, learning.online.rows)


class TwoVotes(Head):
    """Each action has two outputs, whose mean is its Q-value."""

    outputs_per_action = 2

    def q_values(self, outputs):
        return outputs.mean(-1)

    def loss(self, outputs, targets):
        return (outputs - targets[:, None]).square().mean(-1)


@pytest.mark.parametrize("dueling", [False, True])
def test_a_head_with_several_outputs_for_each_action_learns_the_q_values(dueling):
    own = {"learner__loss": f"{__name__}:TwoVotes", "network__dueling": dueling}
    config = make_config(
        "vector",
        env__id="Chain-v0",
        env__scale_by="bounds",
        env__action_mask=False,
        learner__lr=0.01,
        learner__action_gap=0,
        **own,
    )
    torch.manual_seed(0)
    learning = QLearning(config.learner, SPEC, QNetwork(config, SPEC))
    seen, actions, zeros = torch.ones(2, 1, 1), tensor([0, 1]), torch.zeros(2)
    for _ in range(200):
        next_q = learning.next_q(seen)
        learning.update(
            Batch(seen, actions, tensor([3.0, -1]), zeros, seen, next_q, actions, zeros + 1)
        )
    assert learning.online.predict(seen.numpy())[0] == pytest.approx([3, -1], abs=0.02)


def test_a_head_whose_loss_is_already_a_mean_is_refused(monkeypatch):
    monkeypatch.setattr(HEADS["huber"], "loss", lambda _, outputs, targets: outputs.mean())
    learning = rule([[0.0, 0.0], [4.0, 2.0]])
    with pytest.raises(InputError, match="one loss for each sample"):
        learning.update(batch(learning, 1.0, 0.5))


def test_rmsprop_steps_as_torchs_once_the_bias_correction_has_faded():
    ours, theirs = torch.zeros(50), torch.zeros(50)
    optimizers = [
        OPTIMIZERS["rmsprop"]([ours], lr=0.1),
        torch.optim.RMSprop([theirs], lr=0.1, alpha=0.95, eps=0.01),
    ]
    for gradient in torch.randn(200, 50, generator=torch.Generator().manual_seed(0)) / 50:
        ours.zero_().grad = theirs.zero_().grad = gradient
        for optimizer in optimizers:
            optimizer.step()
    assert ours.tolist() == pytest.approx(theirs.tolist(), rel=1e-4)
    assert ours.abs().min() > 0


def test_the_logistic_loss_is_cross_entropy_on_dying():
    odds = math.log(4)  # a chance of dying of 0.2
    learning = rule([[0.0, odds], [odds, 0.0]], target="dqn", loss="logistic")
    result = learning.update(batch(learning, 0.0, 0.5))
    assert result.errors.item() == pytest.approx(-0.1 + 0.2)
    assert result.loss.item() == pytest.approx(-0.1 * math.log(0.2) - 0.9 * math.log(0.8))
    assert learning.online.rows[0, 1].item() == pytest.approx(odds + 0.1)


def quantile_rule(monkeypatch, rows, **settings):
    monkeypatch.setattr(HEADS["quantile"], "outputs_per_action", 2)
    return rule(rows, loss="quantile", **settings)


def test_the_quantile_loss(monkeypatch):
    # The next state's second action has the higher mean, so the targets are 1 + (0, 6) / 2.
    rows = [[[0.0, 0.0], [1.5, 2.0]], [[-3.0, 7.0], [0.0, 6.0]]]
    learning = quantile_rule(monkeypatch, rows, target="dqn")
    result = learning.update(batch(learning, 1.0, 0.5))
    # The levels are 1/4 and 3/4. Target 1 is below both quantiles, and target 4 is above them.
    below = 0.75 * 0.5**2 / 2 + 0.25 * 1**2 / 2
    above = 0.25 * (2.5 - 0.5) + 0.75 * (2 - 0.5)
    assert result.loss.item() == pytest.approx((below + above) / 2)
    assert (result.q.item(), result.errors.item()) == (1.75, 2.5 - 1.75)
    moved = [(0.25 - 0.75 * 0.5) / 2, (0.75 - 0.25 * 1) / 2]
    assert learning.online.rows[0, 1].tolist() == pytest.approx([1.5 + moved[0], 2 + moved[1]])


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("double-dqn", [0, 6]),
        ("sarsa", [0, 6]),
        ("expected-sarsa", [0.625 * 0 + 0.375 * -3, 0.625 * 6 + 0.375 * 7]),
    ],
)
def test_every_target_passes_on_a_distribution(monkeypatch, target, expected):
    rows = [[[0.0, 0.0], [0.0, 0.0]], [[-3.0, 7.0], [0.0, 6.0]]]
    learning = quantile_rule(monkeypatch, rows, target=target, target_epsilon=0.5)
    assert learning.target_values(batch(learning, 0.0, 1.0))[0].tolist() == expected


def test_quantiles_spread_out_to_those_of_the_rewards(monkeypatch):
    learning = quantile_rule(monkeypatch, [[[0.0, 0.0]] * 2] * 2, target="dqn", lr=0.3)
    for reward in [0.0, 10, 20] * 300:
        learning.update(batch(learning, reward, 0.0))
    assert learning.online.rows[0, 1].tolist() == pytest.approx([0, 20], abs=1)
