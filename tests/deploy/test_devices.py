"""The choice of the learner's device, on a machine whose GPU torch cannot use."""

import warnings

import pytest
import torch

from deploy.cli import main
from deploy.runtime import resources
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
