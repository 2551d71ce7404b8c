"""Runs, checkpoints, resuming and evaluation, through the command line, without Ray."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from actors.envs.flappy.task import FlappyTask
from common import checkpoint
from common.checkpoint import Checkpoint
from common.checkpoint_files import encode
from common.messages import Counts
from common.storage import Folder
from deploy import api
from deploy.cli import main
from deploy.driver.plan import make_job_plan
from deploy.run.history import History
from deploy.tools import scorecard
from tests.e2e.harness import ROOT, SMALL, checkpoints, flapx, manifest, read_status


def train(directory, *flags, code=0):
    assert main(["train", "--serial", "--run-dir", str(directory), *map(str, flags)]) == code
    return read_status(directory)


def load(directory, kind="final", file="learner.pt"):
    return torch.load(checkpoints(directory, kind)[-1] / file, weights_only=True)


def contents(directory):
    files = (path for path in directory.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if "claims" not in path.parts}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    directory = tmp_path_factory.mktemp("serial") / "run"
    flags = "--frames=200_000", "--checkpoint.frames=20_000", "--evaluator.share=0.05"
    train(directory, *SMALL, *flags)
    return directory


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


def test_the_directory_holds_the_whole_run(finished):
    config = tomllib.loads((finished / "config.toml").read_text())
    assert (config["actors"], config["learner"]["threads"], config["frames"]) == (1, 1, 200_000)
    assert config["learner"]["device"] == ("cuda" if torch.cuda.is_available() else "cpu")
    assert json.loads((finished / "run.json").read_text())["starts"][0]["source_sha256"]
    assert "Finished after" in (finished / "logs" / "000001.log").read_text()
    assert [len(checkpoints(finished, kind)) for kind in ("periodic", "final")] == [3, 1]
    assert 1 <= len(checkpoints(finished, "best")) <= 2
    history, status = History((finished / "history.msgpack").read_bytes()), read_status(finished)
    assert history["progress"].rows["frames"][-1] == status["frames"]
    assert history["episodes"].rows["episode"].tolist() == list(range(status["episodes"]))
    assert history["evaluations"].rows["updates"][-1] == status["updates"]


def test_the_evaluator_does_its_share_with_far_fewer_games_than_the_actor(tmp_path):
    """The actor takes 234 steps. As many of the evaluator's would be under 5 rounds of 50."""
    few = "--actor.games=128", "--evaluator.games=2", "--evaluator.deaths=4"
    train(tmp_path, *SMALL, *few, "--frames", 60_000, "--learner.lr=1e-9")
    rounds = History((tmp_path / "history.msgpack").read_bytes())["evaluations"].rows
    assert len(rounds) > 12


def test_a_run_leaves_its_callers_arithmetic_as_it_was(finished):
    assert sys.float_info.min / 2 > 0


def test_one_seed_and_frame_budget_give_one_result_without_ray(finished, tmp_path):
    """In another process, from the saved config, and with checkpoints at other moments."""
    script = "import sys; from deploy.cli import main; main(); assert 'ray' not in sys.modules"
    flags = ["--run-dir", tmp_path / "again", "--config", finished / "config.toml"]
    command = [
        sys.executable,
        "-c",
        script,
        "train",
        "--serial",
        "--checkpoint.frames",
        "0",
        *flags,
    ]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    for kind in ("final", "best"):
        first, second = (
            load(d, kind, "agent.pt")["weights"] for d in (finished, tmp_path / "again")
        )
        torch.testing.assert_close(first, second, rtol=0, atol=0)


def test_another_seed_gives_other_weights(tmp_path):
    for seed in (0, 1):
        train(tmp_path / str(seed), *SMALL, "--frames", 1, "--seed", seed)
    first, second = (load(tmp_path / seed)["online"]["head.bias"] for seed in "01")
    assert not torch.equal(first, second)


def test_a_resume_extends_a_finished_run_and_continues_everything(run):
    before, old = read_status(run), History((run / "history.msgpack").read_bytes())
    after = train(run, "--resume", "--frames", 210_000)
    new_updates = after["updates"] - before["updates"]
    assert 0 < new_updates < before["updates"] / 10
    assert after["seconds"] > before["seconds"] and after["episodes"] > before["episodes"]
    assert after["epsilon"] == before["epsilon"] and after["lr"] < before["lr"]
    assert after["replay_transitions"] > 45_000
    assert load(run)["optimizer"]["state"][0]["step"] == after["updates"]
    new = History((run / "history.msgpack").read_bytes())
    for table in ("progress", "episodes", "evaluations"):
        kept, rows = old[table].rows, new[table].rows
        assert len(rows) > len(kept) and rows[: len(kept)].tobytes() == kept.tobytes()


def test_a_resume_with_no_budget_left_says_how_to_extend(run, capsys):
    before = contents(run / "checkpoints")
    train(run, "--resume")
    assert "--resume --frames 40" in capsys.readouterr().out
    assert contents(run / "checkpoints") == before


def test_a_resume_from_a_named_checkpoint(run):
    named = checkpoints(run, "periodic")[0]
    frames, updates = manifest(named)["counts"][0], manifest(named)["updates"]
    status = train(run, "--resume", named, "--frames", frames + 1)
    assert status["frames"] < frames + 2000 and updates <= status["updates"] < updates + 200
    history = History((run / "history.msgpack").read_bytes())
    assert (np.diff(history["progress"].rows["frames"]) >= 0).all()


def test_a_retried_job_goes_back_to_a_named_checkpoint_only_once(run):
    name = checkpoints(run, "periodic")[0].name
    assert make_job_plan(str(run), name, {}).resume == name
    train(run, "--resume", name, "--frames", 210_000)
    assert make_job_plan(str(run), name, {}).resume == "newest"


def test_a_resume_can_shrink_replay_below_one_saved_chunk(run):
    flags = "--resume --frames 202000 --actor.games 1 --replay.capacity 200 --replay.min-size 50"
    assert 100 < train(run, *flags.split())["replay_transitions"] <= 200


def test_after_a_resume_the_evaluator_keeps_to_its_share(run):
    flags = "--evaluator.pipes=1", "--evaluator.share=0.15"
    stages = train(run, "--resume", "--frames", 240_000, *flags)["stages"]
    assert 0 < stages["evaluator"]["items"] < 0.5 * stages["actor"]["items"]


def test_counters_continue_past_two_to_the_32(run):
    saved, almost = Checkpoint(Folder.at(checkpoints(run, "final")[0])), 2**32 - 32
    learner = saved.load("learner.pt") | {"updates": almost, "samples": almost}
    files = {name: saved.read(name) for name in saved.manifest.files}
    aged = saved.manifest.model_copy(update={"counts": Counts(almost, almost, almost)})
    checkpoint.write(saved.folder, aged, files | {"learner.pt": encode(learner)})
    status = train(run, "--resume", "--frames", 2**32 + 100_000, "--evaluator.share", 0)
    for counter in ("frames", "decisions", "episodes", "updates", "samples"):
        assert 2**32 < status[counter] < 2**32 + 200_000
    assert status["weight_lag"] < 1000 and load(run)["updates"] == status["updates"]
    history = History((run / "history.msgpack").read_bytes())
    assert history["progress"].rows["frames"][-1] == status["frames"]


def test_without_saved_replay_it_refills_and_says_so(run, capsys):
    shutil.rmtree(run / "replay")
    before = read_status(run)
    assert train(run, "--resume", "--frames", before["frames"] + 1)["updates"] == before["updates"]
    assert "refills" in capsys.readouterr().out


@pytest.mark.parametrize("file", ["manifest.json", "agent.pt", "learner.pt", "history.msgpack"])
def test_a_damaged_checkpoint_falls_back_and_says_so(run, file, capsys):
    damaged = checkpoints(run, "final")[0] / file
    damaged.write_bytes(damaged.read_bytes()[:-9])
    train(run, "--resume", "--frames", 210_000)
    output = capsys.readouterr().out
    assert f"{damaged.parent} is damaged: {file}" in output and "falling back to 001-" in output


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("", "already holds a run"),
        ("--resume --network.width 64", "network.width"),
        ("--resume --env.observation state12", "env.observation"),
        ("--resume 001-9", "it has 001-"),
        ("--resume=", "empty"),
        ("--resume /another/run/checkpoints/001-00003-periodic", "is not a checkpoint of"),
        ("--resume best", "only the network that plays"),
    ],
)
def test_a_wrong_start_changes_nothing(run, flags, complaint, capsys):
    before = contents(run)
    train(run, *flags.split(), code=2)
    assert complaint in capsys.readouterr().err
    assert contents(run) == before


def test_a_folder_of_other_things_is_not_taken_over(tmp_path, capsys):
    (tmp_path / "notes.txt").write_text("mine")
    train(tmp_path, code=2)
    assert "is not empty" in capsys.readouterr().err
    assert main(["train", "--run-dir", str(tmp_path / "notes.txt" / "run")]) == 2
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_default_directories_are_new_and_resume_takes_the_latest(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for flags in (SMALL, SMALL, ["--resume", "--frames", "9000"]):
        assert main(["train", "--serial", "--frames", "1", *flags]) == 0
    assert [
        read_status(path)["frames"] > 9000
        for path in sorted(tmp_path.glob("runs/*"), key=os.path.getmtime)
    ] == [
        False,
        True,
    ]


def test_checkpoints_can_come_ever_more_rarely(tmp_path):
    train(tmp_path, *SMALL, "--minutes", 0.05, "--checkpoint.growth", 1, "--checkpoint.keep", 99)
    times = np.array([manifest(saved)["seconds"] for saved in checkpoints(tmp_path, "periodic")])
    assert len(times) >= 2 and (times[1:] > 2 * times[:-1]).all()


@pytest.mark.slow
def test_a_debugger_steps_from_the_driver_into_the_update_and_the_run_goes_on(tmp_path):
    flags = ["--serial", "--preset", "dqn", "--frames", "20000", "--run-dir", tmp_path]
    orders = [
        "import learner.update",
        "tbreak learner.update.QLearning.update",
        *("continue", "next", "p targets.shape", "where", "continue", "quit"),
    ]
    debug = "import pdb; from deploy.cli import main; pdb.run('main()')"
    command = [sys.executable, "-c", debug, "train", *flags]
    shown = subprocess.run(
        command, cwd=ROOT, input="\n".join(orders), capture_output=True, text=True, timeout=200
    ).stdout
    assert "torch.Size([128])" in shown and "loop.py" in shown and "Finished after" in shown


def test_training_on_the_real_game(tmp_path):
    flags = "--env.backend real --actor.games 2 --replay.min-size 50 --learner.prefetch 1"
    assert train(tmp_path, *flags.split(), "--evaluator.games", 2, "--frames", 900)["updates"] > 0


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_the_live_panel(tmp_path):
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "deploy.local", "--serial", "--run-dir", tmp_path, *SMALL]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen(
        [*command, "--minutes", "0.03"], cwd=ROOT, stdout=theirs, env=environment
    ):
        os.close(theirs)
        shown = b""
        while b"train on" not in shown:
            shown += os.read(ours, 65536)
    assert b"\x1b[2K" in shown  # lines are redrawn in place
    assert all(word in shown for word in b"skill frames/s updates/s epsilon exploring left".split())


def evaluate(run, *flags):
    return json.loads(flapx("evaluate", run, "--json", *flags).stdout)


def test_evaluate_on_the_real_game_equals_the_simulator(finished):
    flags = ["--episodes", 12, "--max-pipes", 3, "--seed", 5]
    real, simulated = evaluate(finished, *flags), evaluate(finished, *flags, "--simulator")
    assert (real["game"], real["episodes"], real["best_score"]) == ("real", 12, 3)
    assert real["deaths"] < 12 and real["checkpoint"].endswith("-best")
    for key in ("pipes", "deaths", "pipes_per_death", "mean_reward"):
        assert real[key] == pytest.approx(simulated[key])


def test_the_seconds_of_evaluate_leave_out_loading_the_game(finished, monkeypatch):
    clock, make_envs = count(), FlappyTask.make_envs

    def make_slowly(*arguments):
        for _ in range(1000):
            next(clock)
        return make_envs(*arguments)

    monkeypatch.setattr(FlappyTask, "make_envs", make_slowly)
    monkeypatch.setattr(scorecard, "time", SimpleNamespace(monotonic=lambda: 1 + next(clock)))
    (card,) = api.evaluate([str(finished)], seconds=20, simulator=True)
    assert 20 <= card.seconds < 25 and card.score.episodes["frames"].max() >= 10


def test_evaluate_reports_on_ctrl_c(finished):
    script = """
import signal, sys
from actors.scoring import EvalRollout
from deploy.cli import main
step = EvalRollout.step
EvalRollout.step = lambda self: step(self) or self.points < 5 or signal.raise_signal(2)
sys.exit(main())"""
    command = [sys.executable, "-c", script, "evaluate", finished]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=50)
    assert (result.returncode, result.stderr) == (0, "")
    assert "pipes per death" in result.stdout and "(interrupted)" in result.stdout
