"""`flapx sweep` on the real Ray Tune: begun on this machine, and finished on a running cluster."""

import csv
import json
import os
import secrets
import signal
import subprocess
import sys
from contextlib import contextmanager

import matplotlib
import pytest

from deploy.cli import main
from deploy.tools.sweeps.design import design
from deploy.tools.sweeps.file import read_sweep_file
from tests.e2e.harness import ROOT, Family, checkpoints, eventually, manifest, read_status

FILE = """
preset = "state"
minutes = 0.05
network.width = 32
actor.games = 32
evaluator.games = 16
replay.capacity = 50_000
learner.record = false

[sweep]
seeds = 1
score = {episodes = 8, max_pipes = 20}

[[sweep.cases]]
name = "sound"

[[sweep.cases]]
name = "wild"
learner = {optimizer = "sgd", lr = 1e30}

[[sweep.cases]]
name = "blocked"
learner.n_step = 1
"""


@pytest.fixture
def family(tmp_path):
    (home := tmp_path / "home").mkdir()
    family = Family(HOME=str(home), MPLCONFIGDIR=matplotlib.get_cachedir())
    yield family
    family.signal(9)
    assert not (home / "ray_results").exists()


@contextmanager
def running_cluster(family):
    """A head without the dashboard, which would take longer to start than the trials to run."""
    family.environment |= {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(16),
    }
    command = [sys.executable, "-m", "deploy.runtime.ray.local_head", ROOT]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=ROOT, env=family.environment, **pipes) as head:
        print(2, file=head.stdin, flush=True)
        family.environment["RAY_ADDRESS"] = head.stdout.readline().strip()
        yield


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.mark.slow
def test_the_life_of_a_sweep(family, tmp_path, capsys):
    file, directory, output = tmp_path / "search.toml", tmp_path / "a sweep", tmp_path / "out"
    file.write_text(FILE)
    sound, _, blocked = (directory / trial.name for trial in design(read_sweep_file(file)))
    arguments = ["sweep", str(file), "--run-dir", str(directory), "--parallel", "1"]
    command = [sys.executable, "-m", "deploy.cli", *arguments]

    local = family.spawn(command, output, cwd=ROOT)
    eventually(lambda: (read_status(sound) or {}).get("frames"), explain=output.read_text)
    worker = read_status(sound)["driver"]["pid"]
    os.kill(worker, signal.SIGSTOP)  # so that it cannot finish while the sweep hears Ctrl-C
    os.killpg(local.pid, signal.SIGINT)
    eventually(lambda: "trials save first" in output.read_text(), explain=output.read_text)
    os.kill(worker, signal.SIGCONT)
    assert local.wait(90) == 0 and "Stopped with 3 unfinished" in output.read_text()
    stopped = read_status(sound)
    assert stopped["state"] == "stopped"
    assert manifest(*checkpoints(sound, "final"))["updates"] == stopped["updates"]
    eventually(lambda: not family.processes())

    blocked.mkdir()
    (blocked / "notes.txt").touch()
    with running_cluster(family):
        code = family.spawn([*command, "--cluster"], output, cwd=ROOT).wait(120)
    said = output.read_text()
    assert code == 0, said
    assert "Traceback" not in said and "1 failed, which --retry-failed runs again" in said
    assert f"at {stopped['frames']:,} frames" in (sound / "logs" / "000002.log").read_text()
    trials = rows(directory / "trials.csv")
    endings = [(row["label"], row["state"]) for row in trials]
    assert endings == [("sound", "finished"), ("wild", "diverged"), ("blocked", "failed")]
    assert [row["rank"] for row in rows(directory / "ranking.csv")] == ["1", "", ""]
    for picture in ("ranking.png", "curves.png"):
        assert (directory / picture).read_bytes().startswith(b"\x89PNG")

    # Anyone can repeat the score, and draw the sweep under the names of its cases.
    flags = ["--simulator", "--episodes", "8", "--max-pipes", "20", "--json"]
    assert main(["evaluate", str(sound), *flags]) == 0
    assert json.loads(capsys.readouterr().out)["pipes"] == int(trials[0]["pipes"])
    assert main(["plot", str(directory), "--panels", "loss", "--out", f"{tmp_path}/a.svg"]) == 0
    assert ">sound<" in (drawn := (tmp_path / "a.svg").read_text()) and "nothing" not in drawn

    file.write_text(FILE.replace("seeds = 1", "seeds = 2"))
    assert main([*arguments, "--dry-run"]) == 0
    assert "trials: 6 (settings 3 x seeds 2), 3 to run" in capsys.readouterr().out
