"""The choice of the learner's device and threads."""

import warnings

import pytest
import torch

from actors.envs import env_spec
from deploy.cli import main
from deploy.runtime import resources
from deploy.runtime.launchers import LocalLauncher
from tests.helpers import make_config


@pytest.fixture
def old_driver(tmp_path, monkeypatch):
    def is_available():
        warnings.warn("The NVIDIA driver is too old (Triggered internally)", stacklevel=1)
        return False

    (tmp_path / "nvidia0").touch()
    monkeypatch.setattr(resources, "DEVICES", tmp_path)
    monkeypatch.setattr(torch.cuda, "is_available", is_available)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def test_a_run_stops_with_the_cause_and_says_how_to_take_the_cpu(old_driver, tmp_path, capsys):
    assert main(["train", "--serial", f"--run-dir={tmp_path}/run"]) == 2
    assert capsys.readouterr().err.endswith(
        "torch cannot use it: The NVIDIA driver is too old; "
        "to train on the CPU, give --learner.device cpu\n"
    )
    assert not (tmp_path / "run").exists()


def test_the_cpu_can_be_chosen_by_the_setting_or_by_hiding_the_gpu(old_driver, monkeypatch):
    assert resources.Machine.this_one().device_for(make_config(learner__device="cpu")) == "cpu"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert resources.Machine.this_one().device_for(make_config()) == "cpu"


@pytest.mark.parametrize(("precision", "threads"), [("fp32", 2), ("bf16", 1)])
def test_on_two_cores_the_nature_cnn_takes_both_only_in_fp32(precision, threads, monkeypatch):
    monkeypatch.setattr(resources.Machine, "this_one", lambda: resources.Machine(2, 2**34, False))
    config = make_config("screen", learner__precision=precision)
    assert LocalLauncher().fit(config, env_spec(config)).learner.threads == threads
