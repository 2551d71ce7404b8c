"""`flapx plot`. The sweep's tests draw real runs; these histories are made up."""

import csv
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from common.storage import Folder
from deploy.cli import main
from deploy.run.lease import Lease
from deploy.tools.plots import plotter
from tests.e2e.harness import ROOT
from tests.histories import make_run, steady_history


@pytest.fixture(autouse=True)
def in_a_folder_with_a_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_run("run")


def plot(*arguments, code=0):
    assert main(["plot", *arguments]) == code


def texts(svg):
    found = ElementTree.parse(svg).iter("{http://www.w3.org/2000/svg}text")
    return "\n".join(text.text or "" for text in found)


def rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def scalars(folder, tag):
    return [(event.step, event.value) for event in EventAccumulator(folder).Reload().Scalars(tag)]


def test_six_panels_with_names_as_typed_and_without_torch_or_ray(tmp_path):
    odd = make_run(tmp_path / r"_$\frac$, a=b", {"learner.lr": 0.5})
    script = (
        "import sys; from deploy.cli import main; code = main(sys.argv[1:]);"
        "sys.exit(code or {'torch', 'ray', 'numba'} & set(sys.modules) or 0)"
    )
    arguments = ["plot", odd, tmp_path / "run", "--out", tmp_path / "out.svg"]
    subprocess.run([sys.executable, "-c", script, *arguments], cwd=ROOT, check=True)
    words = texts("out.svg")
    assert r"_$\frac$, a=b: learner.lr=0.5" in words and "nothing recorded" not in words
    for title in ("exploring, 50-ep", "length", "Epsilon", "Loss", "pipes per death", "per second"):
        assert title in words


def test_no_file_is_replaced_unasked(capsys):
    Path("plot.png").write_text("mine")
    plot("run", "--panels", "loss")
    assert Path("plot-2.png").read_bytes().startswith(b"\x89PNG")
    plot("run", "--out", "plot.png", "--csv", "tables", code=2)
    assert "--overwrite" in capsys.readouterr().err and not Path("tables").exists()
    assert Path("plot.png").read_text() == "mine"
    plot("run", "--csv", "tables")
    plot("run", "--csv", "tables", code=2)
    plot("run", "--csv", "tables", "--overwrite")
    assert not Path("plot-3.png").exists()


def test_csv_is_exact_for_runs_of_one_name_here_and_at_a_url(tmp_path):
    url = make_run(f"memory://{tmp_path.name}-store/run", history=steady_history(level=1 / 3))
    plot("run", url, "run/", "--csv", "out")
    here, there = Path("out", tmp_path.name, "run"), Path("out", f"{tmp_path.name}-store", "run")
    assert len(rows(here / "episodes.csv")) == 1000 and len(rows(here / "evaluations.csv")) == 10
    last = rows(there / "progress.csv")[-1]
    assert (last["frames"], float(last["loss"]), last["q"]) == ("100000", 1 / 3, "")


def test_following_a_live_run_appends_for_tensorboard_and_ends_with_the_run(monkeypatch):
    Path("run/history.msgpack").unlink()  # as in its first seconds
    with ExitStack() as training:
        training.enter_context(Lease(Folder.at("run")))
        lengths = [20, 30]

        def train_on(_):
            make_run("run", history=steady_history(seconds=lengths.pop(0)))
            if not lengths:
                training.close()

        monkeypatch.setattr(plotter, "time", SimpleNamespace(sleep=train_on, time=time.time))
        flags = ["--panels", "epsilon", "--x", "updates", "--out", "live.pdf"]
        plot("run", "--follow", "--tensorboard", "events", *flags)
    expected = [(10 * second, pytest.approx(1 / second)) for second in range(1, 31)]
    assert scalars("events/run", "epsilon") == expected
    assert Path("live.pdf").read_bytes().startswith(b"%PDF")


def test_another_environment_is_judged_by_reward_with_no_word_of_pipes(capsys):
    make_run("pole", {"env.id": "CartPole-v1"})
    plot("pole", "--panels", "all", "--out", "pole.svg", "--csv", "out", "--tensorboard", "out")
    assert "mean reward" in texts("pole.svg") and "pipe" not in texts("pole.svg").lower()
    assert list(rows("out/pole/evaluations.csv")[0]) == [
        "seconds",
        "decisions",
        "updates",
        "reward",
    ]
    assert scalars("out/pole", "evaluation")[-1] == (100_000, 7)
    plot("pole", "--panels", "pipes", code=2)
    assert "only for runs of Flappy Bird" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nowhere"], "there is no run in"),
        (["run/run.json"], "there is no run in"),
        ([""], "empty"),
        (["damaged"], "history.msgpack is damaged"),
        (["run", "--panels", "loss,los"], "there is no 'los'"),
        (["run", "--out", "plot.doc"], "must end in .png"),
        (["run", "--csv", "run/run.json"], "--csv: cannot write"),
        (["run", "--tensorboard", "memory://events"], "not on this machine"),
        (["run", "--tensorboard", "events"], "needs flapx's tensorboard extra"),
    ],
)
def test_bad_input_gets_one_line(arguments, cause, capsys, monkeypatch):
    Path(make_run("damaged"), "history.msgpack").write_bytes(b"\x81\xa1")
    monkeypatch.setitem(sys.modules, "tensorboard.compat.proto.event_pb2", None)
    plot(*arguments, code=2)
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
