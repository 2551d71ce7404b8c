"""`flapx list`."""

import json
import shutil
import subprocess
import sys
import time

import fsspec
import pytest

from deploy.cli import main
from tests.e2e.harness import ROOT
from tests.histories import make_run

STORED = ROOT / "tests" / "stored" / "format-1"


def listed(capsys, folder):
    assert main(["list", str(folder), "--json"]) == 0
    return {run["name"]: run for run in json.loads(capsys.readouterr().out)}


def copy_of(name, place, **status):
    shutil.copytree(STORED / name, place, ignore=shutil.ignore_patterns("checkpoints", "replay"))
    file = place / "status.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | status))
    return place


def test_it_shows_each_runs_task_state_length_and_score_without_torch():
    script = (
        "import sys; from deploy.cli import main; main();"
        "assert not sys.modules.keys() & {'torch', 'numba', 'ray', 'scipy'}"
    )
    output = subprocess.check_output([sys.executable, "-c", script, "list", STORED], cwd=ROOT)
    _, *rows = (" ".join(line.split()) for line in output.decode().splitlines())
    assert [row.split()[0] for row in rows] == ["cartpole", "catch", "pixels", "state"]
    assert "CartPole-v1" in rows[0] and "mean reward preset=vector" in rows[0]
    assert rows[3].startswith("state FlappyBird-v0 finished 0:09 20,052 20 pipes, 0 deaths preset")


def test_only_the_settings_that_differ_are_shown(tmp_path, capsys):
    shared = {"preset": "state", "learner.gamma": 0.9}
    make_run(tmp_path / "sweep" / "fast", shared | {"learner.lr": 0.1, "seed": 1})
    make_run(tmp_path / "sweep" / "usual", shared | {"checkpoint.keep": 9})
    make_run(tmp_path / "other", {"preset": "pixels", "env.pipe_gap": 90, "learner.gamma": 0.9})
    assert {name: run["differences"] for name, run in listed(capsys, tmp_path).items()} == {
        "other": {"preset": "pixels", "env.pipe_gap": 90},
        "sweep/fast": {"preset": "state", "seed": 1, "learner.lr": 0.1},
        "sweep/usual": {"preset": "state", "seed": 0, "learner.lr": 0.006},
    }
    assert listed(capsys, tmp_path / "sweep")["fast"]["differences"].keys() == {
        "seed",
        "learner.lr",
    }
    assert listed(capsys, tmp_path / "other")["other"]["differences"] == {}


def test_live_lost_and_damaged_runs_are_told_apart_and_hide_no_other(tmp_path, capsys):
    copy_of("state", tmp_path / "live", state="training", written_at=time.time())
    copy_of("state", tmp_path / "lost", state="training", written_at=0)
    copy_of("state", tmp_path / "odd-score", best_skill=[1, 2, 3])
    (copy_of("state", tmp_path / "no-status") / "status.json").unlink()
    (copy_of("state", tmp_path / "no-settings") / "run.json").unlink()
    (copy_of("state", tmp_path / "bad-status") / "status.json").write_bytes(b"\xff{")
    (copy_of("state", tmp_path / "bad-settings") / "run.json").write_text("[]")
    (copy_of("state", tmp_path / "newer") / "run.json").write_text('{"format": 99}')
    runs = listed(capsys, tmp_path)
    sound = {name: run["state"] for name, run in runs.items() if not run["problems"]}
    assert sound == {"live": "training", "lost": "lost", "no-status": "unknown"}
    assert runs["live"]["best"] == {
        "metric": "pipes per death",
        "value": 20,
        "pipes": 20,
        "deaths": 0,
    }
    assert runs["bad-settings"]["frames"] == 20_052 and runs["bad-status"]["task"]
    assert main(["list", str(tmp_path)]) == 0
    table, problems = capsys.readouterr().out.split("\n\n")
    assert table.count(" damaged ") == len(problems.splitlines()) == 5
    assert "upgrade flapx" in problems and "no-settings/run.json is missing" in problems


def test_hidden_folders_and_circles_of_links_are_passed_over(tmp_path, capsys):
    for name in (".trash/old", "a/b/deep"):
        make_run(tmp_path / name)
    (tmp_path / "a" / "back").symlink_to(tmp_path)
    (tmp_path / "a" / "dangling").symlink_to(tmp_path / "nothing")
    (tmp_path / "a" / "itself").symlink_to(tmp_path / "a" / "itself")
    (tmp_path / "a" / "notes.txt").touch()
    assert [*listed(capsys, tmp_path)] == ["a/b/deep"]


def test_a_url_lists_as_a_local_folder_does(tmp_path, capsys):
    copy_of("state", tmp_path / "sweep" / "state"), copy_of("cartpole", tmp_path / "cartpole")
    (tmp_path / "sweep" / "sweep.json").touch()
    url = f"memory://{tmp_path.name}"
    fsspec.filesystem("memory").put(str(tmp_path), url, recursive=True)
    remote, local = listed(capsys, url), listed(capsys, tmp_path)
    assert [run.pop("path") for run in remote.values()][1].endswith("/sweep/state")
    assert remote == {
        name: {k: v for k, v in run.items() if k != "path"} for name, run in local.items()
    }


@pytest.mark.parametrize("folder", [[], ["file"], ["memory://nothing"]])
def test_a_missing_folder_is_an_error_and_an_empty_one_is_not(
    tmp_path, monkeypatch, capsys, folder
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    assert main(["list", *folder]) == 2
    assert "there is no folder" in capsys.readouterr().err
    assert main(["list", "."]) == 0
    assert capsys.readouterr().out == "there is no run under .\n"
