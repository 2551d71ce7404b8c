"""Layers and targets of the user's own: those with a training mode, and those of a wrong shape."""

import pytest
import torch
from torch import nn

from common import plugins
from common.errors import InputError
from common.heads import HuberHead
from tests.helpers import TINY, make_config, train, wire


@pytest.fixture
def given(monkeypatch):
    def system(setting, value):
        monkeypatch.setitem(plugins.GIVEN, "unnamed:it_0", value)
        return wire(make_config(**TINY, **{setting: "unnamed:it_0"}, learner__target_sync=1))

    return system


def test_dropout_and_batch_normalisation_act_only_in_the_update(given):
    layers = nn.Sequential(nn.Linear(5, 8), nn.BatchNorm1d(8), nn.Dropout(0.5))
    system = train(given("network__kind", layers), 20)
    state, stacks = system.learner.state(), torch.rand(4, 5, 1)
    for name in ("online", "target", "averaged"):
        assert 0 < state[name]["torso.1.1.num_batches_tracked"] <= state["updates"]
        assert state[name]["torso.1.1.running_mean"].any()
    assert state["online"]["torso.1.1.num_batches_tracked"] == state["updates"]
    for network in (system.learner.rule.online, system.learner.rule.target, system.actor._network):
        torch.testing.assert_close(network(stacks)[:1], network(stacks[:1]), atol=0.05, rtol=0.05)
    assert not layers[1].running_mean.any()


class WideHead(HuberHead):
    def q_values(self, outputs):
        return outputs.unsqueeze(-1)


@pytest.mark.parametrize(
    ("setting", "value", "message"),
    [
        ("network__kind", lambda *_: nn.Flatten(), "must return a module and its number"),
        ("network__kind", lambda *_: (nn.Flatten(), 7), r"shape \(batch, 5\), not \(batch, 7\)"),
        ("network__kind", lambda *_: (nn.Identity(), 5), r"shape \(batch, 5, 1\), not"),
        ("network__kind", nn.Linear(3, 3), r"input of shape \(batch, 5, 1\), raised RuntimeError"),
        ("learner__target", lambda after: after.q, r"16 samples, but gave \(16, 2\)"),
        ("learner__target", lambda after: after.q[:, :1], r"but gave \(16, 1\)"),
        ("learner__target", lambda after: None, "but gave NoneType"),
        ("learner__loss", WideHead, r"shape \(batch, 2, 1\), not \(batch, 2\)"),
    ],
)
def test_a_wrong_shape_gets_one_line(given, setting, value, message):
    with pytest.raises(InputError, match=message) as raised:
        train(given(setting, value), 1)
    assert "\n" not in str(raised.value)


def test_a_plain_convolutional_module_trains_on_pictures(monkeypatch):
    class Cnn(nn.Conv2d):
        def forward(self, pictures):
            assert pictures.shape[1:] == (2, 64, 16) and pictures.max() <= 1
            return super().forward(pictures).view(len(pictures), -1)

    monkeypatch.setitem(plugins.GIVEN, "unnamed:it_0", layers := Cnn(2, 3, 8, 8))
    system = train(wire(make_config("pixels", **TINY, network__kind="unnamed:it_0")), 4)
    assert not torch.equal(system.learner.state()["online"]["torso.1.weight"], layers.weight)
