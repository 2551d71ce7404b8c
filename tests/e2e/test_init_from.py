"""A new run that starts from another's agent."""

import pytest
import torch

from actors.agent import load_agent
from deploy.cli import main
from tests.e2e.harness import ROOT

STORED = ROOT / "tests" / "stored" / "format-1"


def train(run, source, *flags):
    return main(["train", "--serial", f"--run-dir={run}", f"--init-from={STORED / source}", *flags])


@pytest.mark.parametrize(("source", "flags"), [("state", ["--env.pipe-gap=90"]), ("cartpole", [])])
def test_it_takes_the_agent_s_weights_and_settings_and_counts_from_zero(source, flags, tmp_path):
    hardly = "--learner.lr=1e-9", "--frames=15000", "--evaluator.share=0"
    assert train(tmp_path, source, *hardly, *flags) == 0
    old, new = load_agent(STORED / source), load_agent(tmp_path)
    assert new.source.manifest.updates > 0 and new.source.manifest.counts.frames < 30_000
    assert new.config.env.id == old.config.env.id
    assert new.config.env.pipe_gap == (90 if flags else 100)
    stacks = torch.rand(8, *old.spec.shape, 1) / 10
    torch.testing.assert_close(new.network(stacks), old.network(stacks), rtol=0.1, atol=0.1)
    first = load_agent(tmp_path / "checkpoints" / "001-00001-periodic")
    torch.testing.assert_close(first.network.state_dict(), old.network.state_dict())


@pytest.mark.parametrize(
    ("source", "flags", "cause"),
    [
        ("state", ["--preset=pixels"], "its env.observation is state5, and the run's is pixels"),
        ("state", ["--network.width=24"], "its network.width is"),
        ("state", ["--learner.loss=huber"], "its learner.loss is logistic"),
        ("cartpole", ["--env.id=Acrobot-v1"], "the saved weights do not fit"),
        ("state", ["--resume"], "leave it out with --resume"),
        ("nothing", [], "neither a checkpoint nor a run"),
    ],
)
def test_an_agent_that_does_not_fit_is_refused(source, flags, cause, tmp_path, capsys):
    assert train(tmp_path / "run", source, *flags) == 2
    assert cause in capsys.readouterr().err and not (tmp_path / "run").exists()
