import io

import numpy as np
import pytest
import torch

from actors.envs import env_spec
from common.checkpoint_files import encode
from common.errors import Diverged, InputError
from common.messages import Counts, SampleRequest
from learner.batches import BatchBuilder
from learner.device import frames_fit_on_device
from replay.server import ReplayServer
from tests.helpers import TINY, make_config, train, wire

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda)]


def tiny(preset="state", **changes):
    return make_config(preset, **TINY | changes)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("kind", ["band-cnn", "small-cnn", "nature-cnn", "mlp"])
def test_every_layer_of_every_network_learns(kind, precision, device):
    changes = {"network__kind": kind, "learner__precision": precision, "learner__device": device}
    system = wire(tiny("pixels", env__size=40, **changes))
    before = system.learner.state()["online"]
    after = train(system, 2).learner.state()["online"]
    for name, _ in system.learner.rule.online.named_parameters():
        assert not torch.equal(before[name], after[name]), name


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("optimizer", ["adam", "rmsprop", "sgd"])
def test_state_from_mid_training_loads_safely_on_a_cpu_and_restores_everything(optimizer, device):
    changes = {
        "learner__optimizer": optimizer,
        "learner__target_sync": 7,
        "learner__lr_half_life": 20,
    }
    state = train(wire(tiny(learner__device=device, **changes)), 20).learner.state()
    loaded = torch.load(io.BytesIO(encode(state)), weights_only=True)
    assert not any(value.is_cuda for value in loaded["online"].values())

    resumed = wire(tiny(**changes), state=loaded).learner
    again = resumed.state()
    assert (again["updates"], again["samples"], again["target_syncs"]) == (20, 320, 2)
    assert resumed.lr == pytest.approx(tiny().learner.lr / 2)
    for part in ("online", "target", "averaged"):
        torch.testing.assert_close(again[part], state[part], rtol=0, atol=0)
    torch.testing.assert_close(
        again["optimizer"]["state"], state["optimizer"]["state"], rtol=0, atol=0
    )
    assert not torch.equal(state["online"]["head.weight"], state["target"]["head.weight"])


@pytest.mark.filterwarnings("ignore:The given NumPy array")  # a CPU never has its ring in torch
@pytest.mark.parametrize("ring_on_device", [False, True])
@pytest.mark.parametrize("device", DEVICES)
def test_prepared_batches_equal_ones_assembled_plainly(device, ring_on_device, monkeypatch):
    monkeypatch.setattr("learner.device.frames_fit_on_device", lambda *_: ring_on_device)
    monkeypatch.setattr("learner.batches.GROUP_BYTES", 24 * 2048)  # groups that straddle batches
    system = train(wire(tiny("pixels", learner__precision="fp32", learner__device=device)), 10)
    rule, server = system.learner.rule, system.replay
    while not server.can_sample():
        system.actor.step()
    reply = server.sample(SampleRequest(None, 0))
    frames = np.concatenate([block.unpack(system.spec) for block in reply.blocks])
    batches = BatchBuilder(system.config, system.spec, rule.next_q).batches(reply)
    assert len(batches) == 2
    for batch, rows, _, importance in zip(batches, *reply.samples, strict=True):
        for name in ("observation", "next_observation"):
            assert np.array_equal(
                getattr(batch, name).cpu(), np.moveaxis(frames[rows[name]], 1, -1)
            )
        for name in ("action", "reward", "discount", "next_action"):
            assert getattr(batch, name).tolist() == rows[name].tolist()
        assert batch.importance.tolist() == importance.tolist()
        torch.testing.assert_close(batch.next_q, rule.next_q(batch.next_observation))


def test_weights_are_published_in_versions_and_stamp_the_transitions():
    system = train(wire(tiny(learner__average_updates=1)), 80)
    system.actor.step()
    state = system.learner.state()
    system.learner.step()
    published = system.weight_store.fetch(None)
    assert published.id == (3, 80) and system.weight_store.fetch(published.id) is None
    assert np.array_equal(published.arrays["head.weight"], state["online"]["head.weight"])
    versions = system.replay.store.transitions(system.replay.store.keys)["version"]
    assert versions[0] == 0 and versions[-1] >= 56 and not (versions % 4).any()


def test_errors_come_back_as_priorities():
    system = train(wire(tiny()), 2)
    keys = system.replay.store.keys
    before = system.replay.store.priorities(keys)
    assert (train(system, 8).replay.store.priorities(keys) != before).sum() > 10


def test_divergence_reaches_neither_actors_nor_a_checkpoint():
    system = wire(tiny(learner__optimizer="sgd", learner__lr=1e30, learner__loss="squared"))
    with pytest.raises(Diverged, match=r"learner\.lr"):
        train(system, 100)
    assert all(
        np.isfinite(array).all() for array in system.weight_store.fetch(None).arrays.values()
    )
    with pytest.raises(Diverged):
        system.learner.state()


@pytest.mark.parametrize("slow", ["actor", "learner"])
def test_nothing_piles_up_behind_a_slow_worker(slow):
    system = train(wire(tiny()), 10)
    fast = system.learner if slow == "actor" else system.actor

    def work_done():
        for _ in range(300):
            fast.step()
        return system.learner.updates, system.replay.counts, system.actor.report().decisions

    *first, _ = work_done()
    assert work_done() == (*first, 0)
    assert train(system, first[0] + 20).replay.counts > first[1]


def test_the_replay_ratio_holds():
    system = train(wire(tiny(replay__ratio=3)), 500)
    assert system.learner.samples / (system.replay.counts.decisions - 100) == pytest.approx(
        3, rel=0.05
    )


def test_a_new_replay_server_refills_before_learning_goes_on():
    system = train(wire(tiny()), 30)
    vars(system.replay).update(vars(ReplayServer(system.config, system.spec, 9, Counts())))
    system.weight_store.__init__()
    for _ in range(5):
        system.learner.step()
    updates = system.learner.updates
    assert updates <= 32 and system.weight_store.fetch(None).id.version == updates
    assert len(train(system, updates + 1).replay.store) >= 100


def test_frames_that_would_crowd_the_gpu_stay_on_the_host(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (2 * 10**9, 4 * 10**9))

    def fits(**changes):
        config = make_config("pixels", learner__device="cuda", **changes)
        return frames_fit_on_device(config, env_spec(config))

    assert fits(replay__capacity=10**6) and not fits(replay__capacity=1_900_000)
    with pytest.raises(InputError, match=r"need 2\.1 GB on the GPU, which has room for 1\.2 GB"):
        fits(learner__batch_size=8192)
