"""The optimisers against those of torch."""

import subprocess
import sys

import pytest
import torch

from learner.optimizers import Adam, Sgd
from tests.e2e.harness import ROOT


@pytest.mark.parametrize(("kind", "torch_s"), [(Adam, torch.optim.Adam), (Sgd, torch.optim.SGD)])
def test_it_steps_as_torch_s_does_and_skips_unused_weights(kind, torch_s):
    torch.manual_seed(0)
    ours = [torch.randn(4, 3, 2, 2).contiguous(memory_format=torch.channels_last), torch.ones(2)]
    theirs = [weights.clone() for weights in ours]
    optimizers = kind(ours, lr=0.1), torch_s(theirs, lr=0.1)
    for _ in range(20):
        ours[0].grad = torch.randn_like(ours[0])
        theirs[0].grad = ours[0].grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(ours, theirs)


def test_a_learner_does_not_import_torch_s_compiler():
    code = """
import sys
from tests.helpers import TINY, make_config, train, wire
for optimizer in ("adam", "soap"):
    train(wire(make_config(**TINY, learner__optimizer=optimizer)), 4).learner.state()
print("torch._dynamo" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "False\n"
