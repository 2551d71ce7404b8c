"""Environments that raise, hang or crawl lose no training, and are named."""

import time

import pytest

from deploy.cli import main
from tests.e2e.harness import LiveRun, checkpoints, manifest, read_status

TINY = "--actor.games 4 --replay.min-size 200 --learner.record false --learner.prefetch 2"


def flags(name, *more):
    return ["--env.id", f"tests.faults.envs:{name}-v0", *TINY.split(), *map(str, more)]


def train_serially(directory, *arguments):
    return main(["train", "--serial", "--run-dir", str(directory), *flags(*arguments)])


def saved_updates(directory):
    return manifest(checkpoints(directory, "final")[-1])["updates"]


@pytest.mark.parametrize(
    ("name", "code", "cause"),
    [
        ("Raising", 1, "raised ZeroDivisionError: the simulator broke (envs.py, line"),
        ("Hanging", 1, "did not return from one call within actor.hang_seconds, 0.5 s"),
        ("Rich", 2, "gave a reward of size 1e+39"),
    ],
)
def test_under_serial_the_run_is_saved_and_the_cause_named(name, code, cause, tmp_path, capsys):
    more = "--actor.hang-seconds", 0.5, "--evaluator.share", 0
    assert train_serially(tmp_path, name, *more) == code
    printed = capsys.readouterr()
    assert cause in printed.err and "--resume" in printed.out
    assert saved_updates(tmp_path) > 0 and read_status(tmp_path)["state"] == "failed"


@pytest.mark.slow
def test_sigterm_stops_a_serial_run_that_hangs_in_a_step(tmp_path):
    with LiveRun(tmp_path / "run", "--serial", *flags("Hanging")) as run:
        run.until(lambda status: status["state"] != "starting")
        time.sleep(2)
        run.process.terminate()
        assert run.wait(seconds=30)["state"] == "stopped"
    assert saved_updates(run.directory) > 0


def test_the_minutes_of_a_slow_environment_are_real_ones(tmp_path):
    more = "--minutes", 0.04, "--evaluator.share", 0, "--actor.isolation", "none"
    assert train_serially(tmp_path, "Slow", *more) == 0
    status = read_status(tmp_path)
    assert status["seconds"] > 0.9 * 0.4 * status["stages"]["actor"]["items"]


def test_a_last_evaluation_that_hangs_comes_after_the_checkpoint(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("RUN", str(tmp_path))
    more = "--frames", 1000, "--actor.hang-seconds", 0.5
    assert train_serially(tmp_path, "HangingWhenJudged", *more) == 0
    assert "the final weights are saved, but were not judged" in capsys.readouterr().out
    assert saved_updates(tmp_path) > 0


@pytest.mark.long
def test_on_ray_an_error_in_the_last_evaluation_is_told_and_home_is_the_user_s(tmp_path):
    (tmp_path / "level.txt").touch()
    variables = {"RUN": str(tmp_path / "run"), "HOME": str(tmp_path)}
    arguments = flags("RaisingWhenJudged", "--minutes", 0.1)
    with LiveRun(tmp_path / "run", *arguments, **variables) as run:
        run.wait(code=1)
    assert "the run is saved, but its last evaluation failed" in run.output.splitlines()[-1]
    assert saved_updates(run.directory) > 0


@pytest.mark.long
def test_on_ray_an_environment_that_hangs_ends_the_run_and_spends_no_minutes(tmp_path):
    arguments = flags("Hanging", "--actor.hang-seconds", 1, "--evaluator.share", 0)
    with LiveRun(tmp_path / "run", *arguments) as run:
        status = run.wait(code=1)
    assert "actor.hang_seconds" in run.output.splitlines()[-1] and "Finished" not in run.output
    assert status["seconds"] < 10 and checkpoints(run.directory, "final")
