"""The check that a run fits in memory."""

import pytest

from actors.envs import env_spec
from common.errors import InputError
from common.networks import TORSOS, QNetwork
from deploy.runtime import resources
from deploy.runtime.launchers import SerialLauncher
from deploy.runtime.resources import network_size
from tests.helpers import make_config

LARGE = {"env__crop": "0,512,0,288", "env__size": 256, "replay__capacity": 9000}
LARGE |= {"actor__games": 8, "learner__batch_size": 8, "learner__prefetch": 1}
V1_QUOTA = {"quota": 250_000, "period": 100_000}


@pytest.fixture
def container(tmp_path, monkeypatch):
    def enter(own_groups, limits):
        for name, text in {"own": own_groups, **limits}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        monkeypatch.setattr(resources, "CGROUP", tmp_path)
        monkeypatch.setattr(resources, "OWN_CGROUPS", tmp_path / "own")

    return enter


@pytest.mark.parametrize(
    ("own_groups", "limits"),
    [
        ("0::/", {"memory.max": 10**9}),
        ("0::/job/step", {"job/memory.max": 10**9, "job/step/memory.max": "max"}),
        ("4:memory:/docker/unseen\n0::/", {"memory/memory.limit_in_bytes": 10**9}),
        ("4:memory:/job", {"memory/job/memory.limit_in_bytes": 10**9}),
    ],
    ids=["container", "Slurm or systemd", "v1 container", "v1 job"],
)
def test_the_tightest_limit_around_the_process_counts(container, own_groups, limits):
    container(own_groups, limits)
    assert resources.Machine.this_one().memory == 10**9


@pytest.mark.parametrize(
    ("changes", "culprit"),
    [
        ({"replay__capacity": 10**5}, r"replay.capacity.* 7.5 GB for replay"),
        ({"network__kind": "mlp", "network__width": 4096}, "network.width"),
        ({"network__kind": "small-cnn", "learner__batch_size": 2048}, "learner.batch_size"),
        ({"evaluator__games": 16_384}, "actors, actor.games or evaluator.games"),
        ({"env__size": 16, "env__backend": "real", "evaluator__games": 4096}, "actors, actor"),
    ],
)
def test_what_cannot_fit_is_named_with_its_size(container, changes, culprit):
    container("0::/", {"memory.max": 2 * 10**9})
    fitting, config = (make_config("pixels", **LARGE | more) for more in ({}, changes))
    SerialLauncher().fit(fitting, env_spec(fitting))
    with pytest.raises(InputError, match=f"^{culprit}.*there is 2.0 GB"):
        SerialLauncher().fit(config, env_spec(config))


@pytest.mark.parametrize("kind", sorted(TORSOS.keys() - {"grid-cnn"}))
def test_the_estimate_is_near_each_networks_real_size(kind):
    config = make_config("pixels", network__kind=kind, env__size=128)
    real = sum(weights.numel() for weights in QNetwork(config, env_spec(config)).parameters())
    assert network_size(config, env_spec(config))[0] == pytest.approx(real, rel=0.15)


@pytest.mark.parametrize(
    ("own_groups", "limits"),
    [
        ("0::/", {"cpu.max": "250000 100000"}),
        ("3:cpu,cpuacct:/", {f"cpu,cpuacct/cpu.cfs_{n}_us": v for n, v in V1_QUOTA.items()}),
    ],
    ids=["v2", "v1"],
)
def test_a_container_s_cpu_quota_counts(container, own_groups, limits, monkeypatch):
    monkeypatch.setattr("os.process_cpu_count", lambda: 64)
    container(own_groups, limits)
    assert resources.usable_cores() == 3
