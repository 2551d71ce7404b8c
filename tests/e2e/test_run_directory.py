"""Run directories that people copy, move, link and tidy."""

import json
import os
import shutil
import subprocess
import sys
import tomllib

import pytest

from actors.agent import load_agent
from deploy.cli import main
from deploy.runtime.base import Unavailable
from deploy.runtime.serial import SerialRuntime
from tests.e2e.harness import ROOT, checkpoints, manifest, read_status
from tests.stored.record import STORED

FRAMES = read_status(STORED / "format-1" / "state")["frames"]
QUICK = ["--serial", "--learner.record", "false"]
NEW = [*QUICK, "--preset", "state", "--actor.games", "8", "--replay.capacity", "5000"]


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(STORED / "format-1" / "state", tmp_path / "runs" / "first")


def resume(run, more_frames, *flags):
    frames = str(FRAMES + more_frames)
    return main(["train", *QUICK, "--resume", "--run-dir", str(run), "--frames", frames, *flags])


def test_without_its_claims_a_run_still_numbers_its_starts_upwards(run):
    assert resume(run, 200) == 0
    shutil.rmtree(run / "claims")
    assert resume(run, 600) == 0
    newest = checkpoints(run, "final")[-1]
    assert newest.name.startswith("003-") and manifest(newest)["counts"][0] >= FRAMES + 600
    assert [index.name for index in run.glob("replay/index-*")] == ["index-000003.json"]


def test_clean_up_spares_other_files_and_follows_no_link(run, tmp_path):
    (run / "replay").rename(tmp_path / "big disk")
    (run / "replay").symlink_to(tmp_path / "big disk")
    (final,) = checkpoints(run, "final")
    final.rename(tmp_path / "kept")
    final.symlink_to(tmp_path / "kept")
    notes = [run / "replay/thesis/one.tex", run / "logs/1.txt", checkpoints(run, "best")[0] / "why"]
    for note in notes:
        note.parent.mkdir(exist_ok=True)
        note.write_text("mine")
    kept = sorted((tmp_path / "kept").iterdir())
    for frames in (200, 400, 600):
        assert resume(run, frames) == 0
    assert not final.is_symlink() and sorted((tmp_path / "kept").iterdir()) == kept
    assert all(note.read_text() == "mine" for note in notes)


def test_a_directory_that_is_moved_during_training_is_saved_anew_and_both_resume(run, monkeypatch):
    moved, advance = run.with_name("moved"), SerialRuntime.advance

    def move_and_advance(runtime):
        if not moved.exists():
            run.rename(moved)
        return advance(runtime)

    monkeypatch.setattr(SerialRuntime, "advance", move_and_advance)
    monkeypatch.setattr("deploy.run.lease.EXPIRY_SECONDS", 0.5)  # the moved one was not released
    assert resume(run, 400) == 0
    assert load_agent(run).source.folder.name.endswith("best")
    for directory in (run, moved):
        assert resume(directory, 800) == 0
        assert read_status(directory)["replay_transitions"] > 600


def test_a_bare_resume_takes_the_run_and_not_its_backup(run, monkeypatch):
    monkeypatch.chdir(run.parents[1])
    assert resume(run, 200) == 0
    backup = shutil.copytree(run, run.with_name("first-backup"), copy_function=shutil.copy)
    assert main(["train", *QUICK, "--resume", "--frames", str(FRAMES + 1000)]) == 0
    assert read_status(backup)["frames"] < FRAMES + 1000 <= read_status(run)["frames"]


def test_a_copy_shows_its_own_name(run, capsys):
    assert main(["status", str(run), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["run"] == "first"


def test_a_setting_that_is_given_to_a_finished_run_is_kept(run, capsys):
    assert resume(run, 0, "--learner.lr", "0.0123") == 0
    assert "the new settings are saved" in capsys.readouterr().out
    assert resume(run, 200) == 0
    config = tomllib.loads((run / "config.toml").read_text())
    assert config["learner"]["lr"] == 0.0123 and "band" not in config["replay"]


def test_a_start_that_failed_can_be_tried_again(tmp_path, monkeypatch):
    command = ["train", *NEW, "--run-dir", str(tmp_path), "--frames", "500"]
    with monkeypatch.context() as patch:
        patch.setattr(SerialRuntime, "start", lambda *_: os.stat("missing"))  # noqa: PTH116
        assert main(command) == 1
    assert main(command) == 0


def test_a_run_that_could_save_nothing_does_not_say_that_a_checkpoint_stands(
    tmp_path, monkeypatch, capsys
):
    def learner_state(_):
        raise Unavailable("the learner is not running")

    monkeypatch.setattr(SerialRuntime, "learner_state", learner_state)
    assert main(["train", *NEW, "--run-dir", str(tmp_path), "--frames", "500"]) == 1
    assert "there is no earlier one" in capsys.readouterr().err


def test_a_closed_pipe_ends_a_command_quietly(run):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "deploy.cli", "status", run]
    result = subprocess.run(command, cwd=ROOT, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert result.stderr == b""


def test_an_accented_sweep_name_works_in_an_ascii_locale(tmp_path):
    file = tmp_path / "café.toml"
    file.write_text('preset = "state"\n[[sweep.cases]]\nname = "naïve"', "utf-8")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "deploy.cli", "sweep", file, "--dry-run"]
    result = subprocess.run(command, cwd=ROOT, env=os.environ | ascii_only, capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"") and rb"na\xefve" in result.stdout
