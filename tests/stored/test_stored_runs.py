"""Runs that earlier versions made, which every later one must open."""

import csv
import json
import shutil

import pytest
import torch

from common.formats import FORMAT
from deploy.cli import main
from deploy.run.history import History
from tests.e2e.harness import checkpoints, read_status
from tests.stored.record import RUNS, STORED, q_values, score


@pytest.fixture(params=[f"format-{n}/{name}" for n in range(1, FORMAT + 1) for name in RUNS])
def stored(request):
    return STORED / request.param


@pytest.fixture
def run(stored, tmp_path):
    return shutil.copytree(stored, tmp_path / "run")


def test_it_plays_as_it_did(stored, run):
    expected = json.loads(stored.with_suffix(".json").read_text())
    assert q_values(run) == pytest.approx(expected["q_values"], rel=1e-4)
    assert score(run) == pytest.approx(expected["score"])


def test_it_resumes_with_its_counters_weights_optimiser_history_and_replay(stored, run):
    before = read_status(stored)
    # Too few frames to refill replay, and too low a rate to move the weights.
    flags = ["--frames", str(before["frames"] + 400), "--learner.lr", "1e-9"]
    assert main(["train", "--serial", "--resume", "--run-dir", str(run), *flags]) == 0
    after = read_status(run)
    for counter in ("frames", "decisions", "updates", "samples"):
        assert before[counter] < after[counter] < 1.1 * before[counter]
    assert after["replay_transitions"] > 2 * (after["decisions"] - before["decisions"])

    old, new = (
        torch.load(checkpoints(folder, "final")[-1] / "learner.pt", weights_only=True)
        for folder in (stored, run)
    )
    torch.testing.assert_close(new["online"], old["online"], rtol=0, atol=1e-5)
    assert new["optimizer"]["state"][0]["step"] == after["updates"]
    episodes = History((run / "history.msgpack").read_bytes())["episodes"].rows["episode"]
    assert episodes.tolist() == list(range(after["episodes"]))


def test_it_shows_its_status_and_is_plotted(run, tmp_path, capsys):
    assert main(["status", str(run), "--json"]) == 0
    status = json.loads(capsys.readouterr().out)
    assert (status["state"], status["frames"]) == ("finished", read_status(run)["frames"])
    figure, flags = tmp_path / "plot.svg", ["--csv", str(tmp_path / "csv")]
    assert main(["plot", str(run), "--out", str(figure), *flags]) == 0
    with (tmp_path / "csv" / "run" / "episodes.csv").open() as table:
        assert len(list(csv.DictReader(table))) == status["episodes"]
    assert "<svg" in figure.read_text("utf-8")
