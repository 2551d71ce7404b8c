"""The recorded update against the plain one."""

import pytest
import torch

from common import settings
from common.errors import InputError
from deploy.driver.plan import make_plan
from deploy.runtime.resources import Machine
from learner.soap import Soap
from tests.helpers import TINY, make_config, train, wire

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
needs_mps = pytest.mark.skipif(not torch.backends.mps.is_available(), reason="needs Apple's GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda)]


def trained(preset, state=None, **changes):
    """Twelve more updates, through target copies and a falling learning rate."""
    schedule = {"learner__target_sync": 4, "learner__lr_half_life": 10, "replay__alpha": 0}
    system = wire(make_config(preset, **TINY | schedule | changes), state=state)
    return train(system, system.learner.updates + 12).learner.state()


def assert_alike(ours, plain, device):
    if device == "cpu":
        for part in ("online", "target", "averaged", "optimizer"):
            torch.testing.assert_close(ours[part], plain[part], rtol=1e-4, atol=1e-6)
    # A GPU sums in an order of its own. The target network is only a few updates behind, so the
    # two must be closer than those updates take them.
    online, target, other = (
        torch.cat([weights.flatten() for weights in network.values()])
        for network in (plain["online"], plain["target"], ours["online"])
    )
    assert (other - online).norm() < 0.5 * (target - online).norm()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("preset", "changes"),
    [
        ("pixels", {"learner__precision": "fp32"}),
        ("pixels", {"learner__precision": "bf16", "network__kind": "small-cnn"}),
        ("state", {"learner__target": "double-dqn", "learner__max_grad_norm": 0.01}),
        ("state", {"learner__target": "expected-sarsa", "learner__optimizer": "sgd"}),
        ("dqn", {"learner__loss": "quantile", "learner__action_gap": 0.5}),
        ("dqn", {"learner__target": "sarsa", "learner__optimizer": "rmsprop"}),
    ],
    ids=str,
)
def test_it_learns_what_the_plain_update_does_also_after_a_resume(preset, changes, device):
    changes = changes | {"learner__device": device}
    plain = trained(preset, learner__record=False, **changes)
    assert_alike(trained(preset, learner__record=True, **changes), plain, device)
    ours, further = (trained(preset, plain, learner__record=r, **changes) for r in (True, False))
    assert_alike(ours, further, device)
    assert not torch.equal(ours["online"]["head.weight"], plain["online"]["head.weight"])


@pytest.mark.parametrize("device", DEVICES)
def test_a_captured_soap_step_follows_new_bases(device, monkeypatch):
    def turn_bases(soap):
        """True eigenvectors would not do, since rounding turns those of equal eigenvalues."""
        generator = torch.Generator().manual_seed(int(next(iter(soap.state.values()))["step"]))
        for state in soap.state.values():
            for basis in (value for name, value in state.items() if name.startswith("basis")):
                basis.copy_(torch.linalg.qr(torch.randn(basis.shape, generator=generator))[0])

    monkeypatch.setattr(Soap, "update_bases", turn_bases)
    soap = {"learner__optimizer": "soap", "learner__precision": "fp32", "learner__device": device}
    plain = trained("state", learner__record=False, **soap)
    assert_alike(trained("state", learner__record=True, **soap), plain, device)
    ours, further = (trained("state", plain, learner__record=r, **soap) for r in (True, False))
    assert_alike(ours, further, device)


def test_playing_it_back_runs_none_of_the_update_s_python():
    system = wire(make_config(**TINY))
    system.learner.rule.target_values = None
    assert train(system, 4).learner.report().loss > 0


@needs_cuda
def test_updates_on_a_gpu_never_wait_for_it():
    system = train(wire(make_config("pixels", **TINY, learner__device="cuda")), 4)
    while not (batches := system.learner._source.take().batches):
        system.actor.step()
    torch.cuda.set_sync_debug_mode("error")
    try:
        results = [system.learner._update(batch) for batch in batches]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert all(result.loss.isfinite() for result in results)


@pytest.mark.parametrize(
    "device", [pytest.param("cuda", marks=needs_cuda), pytest.param("mps", marks=needs_mps)]
)
def test_a_gpu_learns_what_the_cpu_does(device):
    ours, plain = (trained("dqn", learner__device=name) for name in (device, "cpu"))
    assert_alike(ours, plain, device)


def test_a_new_run_on_a_gpu_takes_the_preset_s_gpu_settings_below_the_user_s(tmp_path):
    plan = make_plan(str(tmp_path), None, {"replay.capacity": 123_456})
    on_cpu, on_gpu = plan.on("cpu").config, plan.on("cuda").config
    assert on_cpu == plan.config
    assert (on_cpu.learner.batch_size, on_gpu.learner.batch_size) == (128, 512)
    assert on_gpu.replay.capacity == 123_456


def test_apple_s_gpu_is_used_only_when_asked_for_and_present():
    mac, other = Machine(8, 2**34, False, has_mps=True), Machine(8, 2**34, False)
    asked = settings.from_preset({"learner.device": "mps"})
    assert (mac.device_for(asked), mac.device_for(settings.from_preset())) == ("mps", "cpu")
    with pytest.raises(InputError, match="mps was asked for"):
        other.device_for(asked)
