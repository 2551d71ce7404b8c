"""Odd places, and run directories that have been tampered with, through the command line."""

import json
import os
import shutil
import sys

import numpy as np
import pytest
import torch

from common import checkpoint, plugins
from common.checkpoint_files import encode
from common.storage import Folder
from deploy.cli import main
from deploy.driver.plan import make_plan
from deploy.monitoring.display import Display
from deploy.monitoring.prometheus import Exporter
from deploy.monitoring.status import Status, why_more_actors_cannot_help
from deploy.runtime.base import Unavailable
from deploy.runtime.serial import SerialRuntime
from tests.e2e.harness import checkpoints, read_status, require
from tests.stored.record import STORED


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(STORED / "format-1" / "state", tmp_path / "run")


def resume(run, *flags):
    frames = str(read_status(STORED / "format-1" / "state")["frames"] + 1)
    flags = "--frames", frames, "--learner.record", "false", *flags
    return main(["train", "--serial", "--resume", "--run-dir", str(run), *flags])


def contents(run):
    files = (path for path in run.rglob("*") if path.is_file() and "claims" not in path.parts)
    return {path: path.read_bytes() for path in files}


def edit_settings(run, changes):
    record = json.loads((run / "run.json").read_text())
    record["settings"] |= changes
    (run / "run.json").write_text(json.dumps(record), "utf-8-sig")


def copy_in_another_runs_best(run):
    (*_, foreign) = checkpoints(STORED / "format-1" / "pixels", "best")
    shutil.copytree(foreign, run / "checkpoints" / "001-00099-best")


def change_the_networks_code(run):
    """The run then has the same settings, and weights of other shapes."""
    final = checkpoint.Checkpoint(Folder.at(checkpoints(run, "final")[0]))
    learner = final.load("learner.pt")
    for network in ("online", "target", "averaged"):
        learner[network]["extra"] = torch.zeros(1)
    files = {name: final.read(name) for name in final.manifest.files}
    checkpoint.write(final.folder, final.manifest, files | {"learner.pt": encode(learner)})


def lose_manifests(run):
    for folder in checkpoints(run, "*"):
        (folder / "manifest.json").unlink()


@pytest.mark.parametrize(
    ("tamper", "named"),
    [
        (lambda run: edit_settings(run, {"network.width": 8}), "its network.width is"),
        (
            lambda run: edit_settings(run, {"env.frame_skip": 3}),
            "env.frame_skip is 2, and the run's",
        ),
        (copy_in_another_runs_best, "is not of this run"),
        (change_the_networks_code, "weights do not fit"),
        (lambda run: edit_settings(run, {"learner.new": 8}), "run.json is damaged, or of a newer"),
        (lambda run: (run / "run.json").write_text(""), "run.json is damaged"),
        (lose_manifests, "has lost the checkpoints"),
    ],
)
def test_a_resume_that_cannot_go_on_says_why_and_changes_nothing(run, tamper, named, capsys):
    tamper(run)
    before = contents(run)
    assert resume(run) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert named in line and contents(run) == before


def test_a_checkpoint_with_a_foreign_history_is_passed_over(run, capsys):
    final = checkpoint.Checkpoint(Folder.at(checkpoints(run, "final")[0]))
    files = {name: final.read(name) for name in final.manifest.files}
    checkpoint.write(final.folder, final.manifest, files | {"history.msgpack": b"1"})
    assert resume(run, "--frames", "13000") == 0
    assert "is not a history; falling back" in capsys.readouterr().out


def test_the_replay_of_another_run_is_not_used(run, capsys):
    shutil.rmtree(run / "replay")
    shutil.copytree(STORED / "format-1" / "pixels" / "replay", run / "replay")
    assert resume(run) == 0
    assert "replay is damaged" in capsys.readouterr().out
    assert read_status(run)["replay_transitions"] < 200


@pytest.mark.parametrize("began_with", [8, 4])
def test_the_same_file_resumes_a_run_with_or_without_its_gpu_table(run, began_with):
    edit_settings(run, {"actor.games": began_with})
    plan = make_plan(str(run), "newest", {"actor.games": 8, "gpu.actor.games": 4})
    assert plan.config.actor.games == began_with


@pytest.mark.parametrize("name", ["a run é [1] $x", "caf\udce9"], ids=["UTF-8", "Latin-1"])
def test_an_odd_path_works(run, name, tmp_path, monkeypatch, capsysbinary):
    require(sys.platform == "linux", "Linux")
    monkeypatch.setenv("HOME", str(tmp_path))
    run.rename(tmp_path / name)
    assert resume(f"~/{name}") == 0
    printed = capsysbinary.readouterr().out
    assert b"warning" not in printed and os.fsencode(name) in printed
    assert main(["status", f"~/{name}", "--json"]) == 0
    assert json.loads(capsysbinary.readouterr().out)["run"] == name.replace("\udce9", "\ufffd")


def test_beside_another_run_it_takes_another_port_and_says_which(run, capsys):
    with Exporter("127.0.0.1", None) as other:
        assert resume(run) == 0
    url = read_status(run)["metrics_url"]
    assert url != other.url and f"metrics: {url}" in capsys.readouterr().out


def test_a_removed_current_directory(tmp_path, monkeypatch, capsys):
    require(os.name == "posix", "a system that lets it be removed")
    monkeypatch.chdir(tmp_path)
    tmp_path.rmdir()
    assert main(["train"]) == 2
    assert "current directory no longer exists" in capsys.readouterr().err
    assert plugins.choose({}, "json:loads", "learner.target") is json.loads


@pytest.mark.parametrize("allocate", [np.empty, torch.empty])
def test_an_allocation_that_fails_gets_one_line(allocate, monkeypatch, capsys):
    monkeypatch.setattr("deploy.cli.train.run", lambda _: allocate(2**58))
    assert main(["train"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("flapx: out of memory: ")


@pytest.mark.parametrize(
    "words",
    [
        *([command, ""] for command in ("status", "evaluate", "play", "export", "plot", "sweep")),
        *(["train", flag, ""] for flag in ("--run-dir", "--resume", "--config")),
        ["cluster", "--run-dir", ""],
        ["scale", "run", "2", "--address", ""],
    ],
    ids=" ".join,
)
def test_an_unset_shell_variable_is_not_taken_for_the_current_directory(words, capsys):
    assert main(words) == 2
    assert "its value is empty" in capsys.readouterr().err


def test_a_checkpoint_that_cannot_be_removed_fails_no_save(run, monkeypatch, capsys):
    def remove(folder, name, remove=Folder.remove):
        if "checkpoints" in folder.path:
            raise PermissionError("it is protected")
        remove(folder, name)

    monkeypatch.setattr(Folder, "remove", remove)
    for frames in ("21000", "22000"):
        assert resume(run, "--frames", frames) == 0
    status = read_status(run)
    assert (
        status["checkpoints"] == len(checkpoints(run, "*")) and len(checkpoints(run, "final")) == 3
    )
    assert not any(status["save_failures"].values())
    assert "could not remove the old checkpoint" in capsys.readouterr().out


def test_a_stop_without_a_learner_still_saves_replay(run, monkeypatch):
    def learner_state(_):
        raise Unavailable("the learner is not running")

    monkeypatch.setattr(SerialRuntime, "learner_state", learner_state)
    before = contents(run / "replay")
    resume(run)
    assert contents(run / "replay") != before


def test_a_serial_run_is_not_told_to_add_actors(run, monkeypatch):
    seen = []
    monkeypatch.setattr(Display, "show", lambda _, status: seen.append(status))
    assert resume(run) == 0
    assert "--serial" in why_more_actors_cannot_help(seen[-1])


def test_a_plain_line_claims_no_more_for_a_bird_that_never_died_than_the_panel(run, capsys):
    assert resume(run) == 0
    status = Status(**read_status(run) | {"latest_skill": (900, 4), "best_skill": (13_310, 0)})
    Display().show(status)
    assert "  skill 225.0  best 4,442.5+  " in capsys.readouterr().out
    assert status.describe_skill("best").startswith("at least 4,442 ")


def test_an_environment_that_sets_up_logging_does_not_repeat_the_output(run, caplog, capsys):
    assert resume(run) == 0
    assert "Finished" in capsys.readouterr().out and "Finished" not in caplog.text
