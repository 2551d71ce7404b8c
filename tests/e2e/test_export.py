"""`flapx export`, and the manual's loop that plays its file without flapx."""

import os
import re
import sys
from itertools import islice, takewhile

import gymnasium
import numpy as np
import pytest

from actors.agent import load_agent
from common.errors import FlapxError
from deploy.cli import main
from deploy.tools import export
from deploy.tools.export import check, onnxruntime  # imported this way, its telemetry is off
from deploy.tools.playthrough import open_env, play
from tests.agents import save, save_fickle, save_pilot
from tests.e2e.harness import ROOT
from tests.helpers import make_config

[MANUAL_LOOP] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/export.md").read_text(), re.S)
HUBER = {"learner__loss": "huber"}
PLAIN = {"network__dueling": False}
CASES = {
    "band-cnn": {"preset": "pixels", "env__background": "night"},
    "small-cnn": {"preset": "pixels", "network__kind": "small-cnn", "env__frame_max": True}
    | {
        "env__threshold": 9,
        "env__silhouettes": False,
        "env__stack": 3,
        "env__background": "night",
        **HUBER,
    },
    "nature-cnn": {"preset": "pixels", "network__kind": "nature-cnn", "env__size": "40,36"}
    | {"env__subtract_background": False, "env__action_rule": "hold", **PLAIN},
    "mlp on pixels": {
        "preset": "pixels",
        "network__kind": "mlp",
        "env__stack": 1,
        **PLAIN,
        **HUBER,
    },
    "lidar": {"preset": "lidar", "env__stack": 2, "env__frame_skip": 3},
    "CartPole": {"preset": "vector", "env__id": "CartPole-v1", "env__frame_skip": 2, **PLAIN},
    "atari": {
        "preset": "atari",
        "learner__loss": "huber",
        "network__dueling": False,
        "env__noops": 0,
        "env__frame_limit": 300,
    },
    "image": {"preset": "image", "env__id": "tests.agents:Noise-v0", "env__size": "14,12"},
} | {
    name: {"preset": preset, "env__id": f"tests.odd_envs:{name}-v0"}
    for preset, names in {"grid": "Mixed Planes", "vector": "Words TwoHands Masked"}.items()
    for name in names.split()
}


def flapx_export(*arguments):
    return main(["export", *map(str, arguments)])


def first_episode(run):
    """The decisions of `load_agent`, and the actions that it steps with."""
    agent, actions = load_agent(run), []
    env = gymnasium.wrappers.TransformAction(
        open_env(agent), lambda action: actions.append(action) or action, None
    )
    moments = list(islice(takewhile(lambda moment: not moment.last, play(agent, env, 0)), 1001))
    decisions = moments[: len(actions) : agent.config.env.frame_skip]
    stacks, q_values = zip(*(moment.decision for moment in decisions), strict=True)
    return np.stack(stacks), np.stack(q_values), actions


def assert_plays_as_the_checkpoint(run, folder, monkeypatch):
    stacks, q_values, actions = first_episode(run)
    assert len(np.unique(actions, axis=0)) > 1
    fed, stepped = [], []
    run_session, step = onnxruntime.InferenceSession.run, gymnasium.wrappers.OrderEnforcing.step
    monkeypatch.chdir(folder)
    monkeypatch.setattr(
        onnxruntime.InferenceSession,
        "run",
        lambda self, names, feed: fed.append(feed["stacks"][0]) or run_session(self, names, feed),
    )
    monkeypatch.setattr(
        gymnasium.wrappers.OrderEnforcing,
        "step",
        lambda self, action: stepped.append(action) or step(self, action),
    )
    exec(MANUAL_LOOP, loop := {})
    assert np.array_equal(stepped, actions) and np.array_equal(fed, stacks)
    in_one_batch, _ = run_session(loop["session"], None, {"stacks": stacks})
    assert in_one_batch == pytest.approx(q_values, rel=1e-4, abs=1e-6)
    return loop["meta"]


@pytest.fixture(scope="module")
def pilot(tmp_path_factory):
    run = save_pilot(tmp_path_factory.mktemp("pilot"))
    assert flapx_export(run, "--out", run / "agent.onnx", "--decisions", 120) == 0
    return run


def test_the_manuals_loop_needs_nothing_of_flapx():
    imported = set(re.findall(r"^\s*(?:import|from) (\w+)", MANUAL_LOOP, re.M))
    outside = {"cv2", "flappy_bird_gymnasium", "gymnasium", "numpy", "onnxruntime"}
    assert imported - sys.stdlib_module_names == outside


def test_the_file_alone_flies_past_pipes(pilot, monkeypatch, capsys):
    assert_plays_as_the_checkpoint(pilot, pilot, monkeypatch)
    assert int(re.search(r"'score': (\d+)", capsys.readouterr().out)[1]) >= 3


@pytest.mark.parametrize("case", CASES)
def test_the_file_alone_sees_and_does_what_the_checkpoint_does(tmp_path, monkeypatch, capsys, case):
    config = make_config(**CASES[case], network__width=16)
    stacks, _, _ = first_episode(save(tmp_path / "untrained", config))
    run = save_fickle(tmp_path / "run", config, stacks)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr(export, "_by_torch_export")  # The slow way must not be needed.
    assert flapx_export(run, "--decisions", 9) == 0
    assert "same action in 9 of 9 decisions" in capsys.readouterr().out
    assert sorted(path.name for path in tmp_path.iterdir()) == ["agent.onnx", "run", "untrained"]
    meta = assert_plays_as_the_checkpoint(run, tmp_path, monkeypatch)
    assert bool(re.search("flap|bird|pipe", str(meta))) == config.env.is_flappy


def test_tiny_risks_are_told_apart_and_saturated_ones_tie_as_in_the_checkpoint(pilot):
    agent = load_agent(pilot)
    agent.network.head.weight.data[:] = 1  # both log-odds then rise together, without bound
    agent.network.head.bias.data[:] = agent.network.head.bias.new_tensor([-30, -29])
    stacks = np.zeros((8, 5, 1), np.float32)
    stacks[:, 0, 0] = (np.array([0, 20, 30, 45, 60, 90, 110, 300]) - 26.5) / 512
    session = onnxruntime.InferenceSession(export.to_onnx(agent, {}))
    q_values, actions = session.run(None, {"stacks": stacks})
    expected = agent.network.predict(stacks)
    assert actions.tolist() == expected.argmax(1).tolist() == [0, 1, 1, 1, 1, 1, 1, 0]
    assert q_values == pytest.approx(expected, rel=1e-3, abs=1e-37)


def test_if_tracing_fails_torch_export_writes_a_model_that_does_the_same(pilot, monkeypatch):
    monkeypatch.setattr(export, "_by_tracing", lambda *_: 1 / 0)
    models = export.to_onnx(load_agent(pilot), {}), (pilot / "agent.onnx").read_bytes()
    assert b".py" not in models[0]
    plain, traced = map(onnxruntime.InferenceSession, models)
    for ends in (onnxruntime.InferenceSession.get_inputs, onnxruntime.InferenceSession.get_outputs):
        assert [*map(str, ends(traced))] == [*map(str, ends(plain))]
    feed = {"stacks": first_episode(pilot)[0]}
    for fast, expected in zip(traced.run(None, feed), plain.run(None, feed), strict=True):
        assert fast == pytest.approx(expected, rel=1e-4)


def test_the_file_names_no_path_of_this_machine_and_onnxruntime_reports_nothing(pilot):
    assert b".py" not in (model := (pilot / "agent.onnx").read_bytes())
    assert str(pilot).encode() not in model
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


def test_a_model_that_disagrees_is_not_written(pilot, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(export, "to_onnx", lambda *_: (pilot / "agent.onnx").read_bytes())
    other = save(tmp_path / "other", make_config(env__frame_skip=1))
    assert flapx_export(other, "--out", tmp_path / "agent.onnx") == 1
    assert "Q-values are off" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["other"]


def test_a_network_that_torch_cannot_export_gets_one_line(tmp_path, capfd):
    run = save(tmp_path, make_config(network__kind="tests.agents:unexportable"))
    assert flapx_export(run, "--out", tmp_path / "agent.onnx") == 2
    [line] = capfd.readouterr().err.splitlines()
    assert "cannot export tests.agents:unexportable" in line


def test_the_check_notices_a_wrong_action_beside_right_q_values(pilot, monkeypatch):
    run = onnxruntime.InferenceSession.run
    monkeypatch.setattr(
        onnxruntime.InferenceSession, "run", lambda *given: (run(*given)[0], 1 - run(*given)[1])
    )
    agent = load_agent(pilot)
    with pytest.raises(FlapxError, match="does not pick its best action"):
        list(check((pilot / "agent.onnx").read_bytes(), agent, 5))


@pytest.mark.parametrize(
    ("flags", "missing", "complaint"),
    [
        ([], None, "agent.onnx exists; give --out"),
        (["--out", "agent.pt"], None, "must end in .onnx"),
        (["--out", "missing/a.onnx"], None, "there is no folder missing"),
        (["--out", "agent.onnx"], None, "neither a checkpoint nor a run"),
        (["--out", "agent.onnx"], "onnxruntime", "needs flapx's onnx extra"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, monkeypatch, capsys, flags, missing, complaint):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "agent.onnx").write_text("precious")
    if missing:
        monkeypatch.setitem(sys.modules, missing, None)
    assert flapx_export("no-run", *flags) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert complaint in line
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]
