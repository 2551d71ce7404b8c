"""`import flapx`, as a researcher's program and notebook use it."""

import json
import logging
import os
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import gymnasium
import nbclient
import nbformat
import numpy as np
import pytest
from torch import nn

import flapx
from actors.envs.flappy.rules import every_look
from common import plugins
from common.checkpoint import Checkpoint
from common.storage import Folder
from deploy.cli import main
from examples.extensions import ExpectileHead
from tests.e2e.harness import ROOT, require_linux

WITH_ITS_OWN_RAY = """
import sys, gymnasium, flapx
from gymnasium.envs.classic_control import CartPoleEnv
assert not {"torch", "ray", "numba"} & sys.modules.keys()

from deploy.runtime.ray.local_head import local_ray

class Mine(CartPoleEnv):
    pass

gymnasium.register("Mine-v0", Mine)
with local_ray():
    import ray
    kept = ray.put(7)
    run = flapx.train(env="Mine-v0", run_dir="own", callback=lambda s: s.updates, progress=False)
    print(run.status.state, ray.get(kept))
"""


def python(folder, code):
    require_linux()
    variables = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=folder, env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def process_state():
    loggers = logging.getLogger(), logging.getLogger("flapx")
    return (
        dict(os.environ),
        [*map(signal.getsignal, (signal.SIGINT, signal.SIGTERM))],
        [(each.level, [*each.handlers], each.propagate) for each in loggers],
        np.random.get_state()[1].tolist(),
    )


@pytest.mark.slow
def test_the_manual_s_page_runs(tmp_path):
    page = (ROOT / "docs" / "library.md").read_text()
    printed = python(tmp_path, "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)))
    assert "\nstopped 0.003 " in printed and "\n(8, 2)\n" in printed
    assert (tmp_path / "bird.onnx").exists()
    with pytest.raises(flapx.InputError, match=r"'Sequential' as an object.* as network="):
        flapx.load_agent(tmp_path / "runs" / "b")


@pytest.mark.slow
def test_the_notebook_runs_and_shows_the_progress_in_one_place(tmp_path, monkeypatch):
    require_linux()
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    notebook = nbformat.read(ROOT / "examples" / "notebook.ipynb", 4)
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    (panel,) = (each for each in notebook.cells[3].outputs if each.output_type == "display_data")
    assert "pipes per death" in panel.data["text/plain"]
    (run,) = map(flapx.open_run, (tmp_path / "runs").iterdir())
    # On a busy machine, its minutes may end before its callback stops it.
    assert run.status.state in ("stopped", "finished") and run.status.updates


@pytest.mark.slow
def test_it_trains_beside_a_program_s_own_ray_on_an_id_that_the_program_registered(tmp_path):
    assert python(tmp_path, WITH_ITS_OWN_RAY) == "stopped 7\n"


@pytest.mark.slow
def test_objects_train_off_the_main_thread_and_are_asked_for_again(tmp_path, monkeypatch):
    require_linux()
    layers = nn.Sequential(nn.Linear(4, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Dropout(0.2))
    objects = {"env": lambda: gymnasium.make("CartPole-v1"), "network": layers}
    before = process_state()

    def fail_once_it_learns(status):
        if status.updates:
            raise ZeroDivisionError

    with ThreadPoolExecutor() as thread, pytest.raises(ZeroDivisionError):
        options = {"head": ExpectileHead, "callback": fail_once_it_learns}
        thread.submit(flapx.train, run_dir=tmp_path, **objects, **options).result()
    run = flapx.open_run(tmp_path)
    assert run.settings["learner"]["loss"] == "examples.extensions:ExpectileHead"
    saved = Checkpoint(Folder.at(next(each for each in run.checkpoints if each.endswith("final"))))
    assert saved.manifest.updates == (updates := run.status.updates) > 0

    monkeypatch.setattr(plugins, "GIVEN", forgotten := {})
    monkeypatch.setattr("deploy.library.keywords.GIVEN", forgotten)
    with pytest.raises(flapx.InputError, match="give it again as network="):
        flapx.evaluate(run, env=objects["env"])
    frames = run.status.frames + 10_000
    flapx.train(run_dir=run, resume=True, serial=True, frames=frames, progress=False, **objects)
    assert run.status.updates > updates
    with ThreadPoolExecutor() as thread:
        assert thread.submit(flapx.evaluate, run, episodes=3).result()["episodes"] == 3
    agent, batch = flapx.load_agent(run), np.linspace(-0.1, 0.1, 20).reshape(5, 4)
    np.testing.assert_allclose(agent.q_values(batch)[:1], agent.q_values(batch[:1]), atol=1e-5)
    assert process_state() == before


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"learner": {"rate": 1}}, "no setting 'learner.rate'"),
        ({"env": gymnasium.make("CartPole-v1")}, "a function that makes one"),
        ({"env": lambda lock=threading.Lock(): lock}, "cannot be sent to another process"),  # noqa: B008
        ({"env": lambda: 3}, "gave a int, not a gymnasium.Env"),
        ({"resume": True}, "give the run to continue"),
    ],
)
def test_a_mistake_raises_and_leaves_no_run(keywords, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(flapx.InputError, match=message):
        flapx.train(serial=True, **keywords)
    assert not [*tmp_path.iterdir()]


def test_the_shipped_agent_flies_every_look_and_scores_as_the_command_does(capsys):
    agent = flapx.load_agent()
    looks = len(every_look(agent.config.env))
    options = {"observation": "pixels", "stack": 2, "any_look": True}
    games = gymnasium.make_vec("flapx/FlappyBird-v0", looks, **options)
    stacks, info = games.reset(seed=0)
    for _ in range(500):
        stacks, _, terminated, _, info = games.step(agent.actions(stacks))
        assert not terminated.any()
    assert info["score"].min() > 20

    assert main(["evaluate", "--episodes=1", "--max-pipes=3", "--json"]) == 0
    printed, returned = json.loads(capsys.readouterr().out), flapx.evaluate(episodes=1, max_pipes=3)
    assert printed | {"seconds": 0} == returned | {"seconds": 0} and returned["pipes"] == 3
    with pytest.raises(flapx.InputError, match="episodes: must be a whole number"):
        flapx.evaluate(episodes=0)
