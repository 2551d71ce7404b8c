"""`flapx evaluate` and `flapx play` on a game that the agent was not trained on."""

import json

import numpy as np
import pytest
from PIL import Image

from actors.agent import load_agent
from common.errors import InputError
from deploy.cli import main
from tests.agents import save, save_constant, save_pilot
from tests.helpers import make_config

LAKE = {"preset": "vector", "env__id": "FrozenLake-v1"}


def evaluate(capsys, run, *flags):
    assert main(["evaluate", str(run), "--json", "--episodes", "3", *flags]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize("backend", [[], ["--simulator"]], ids=["real", "simulator"])
def test_a_changed_gap_scores_as_if_the_run_had_it(tmp_path, capsys, backend):
    usual, narrow = save_pilot(tmp_path / "a"), save_pilot(tmp_path / "b", env__pipe_gap=60)
    flags = ["--max-pipes", "5", *backend]
    changed = evaluate(capsys, usual, *flags, "--env.pipe-gap", "60", "--env.stack", "1")
    assert changed["changes"] == {"env.pipe_gap": 60}
    assert changed["mean_reward"] == evaluate(capsys, narrow, *flags)["mean_reward"]
    assert changed["pipes"] < evaluate(capsys, usual, *flags)["pipes"]


def test_play_shows_the_changed_look(tmp_path):
    run, skies = save_constant(tmp_path / "run", [1.0, 0.0], "pixels"), []
    for look in [], ["--env.background", "night"]:
        file = tmp_path / "a.gif"
        assert main(["play", str(run), "--record", str(file), "--seconds", "0.1", *look]) == 0
        with Image.open(file) as gif:
            skies.append(np.array(gif.convert("L"))[100:200].mean())
    assert skies[1] < 0.7 * skies[0]


def test_kwargs_are_added_to_those_of_training(tmp_path, capsys):
    kwargs = {"desc": ["SG", "HH"], "is_slippery": True}
    run = save_constant(tmp_path, [0.0, 0, 1, 0], **LAKE, env__kwargs=kwargs)  # It goes right.
    assert evaluate(capsys, run, "--episodes", "12")["value"] < 1
    report = evaluate(capsys, run, "--episodes", "12", "--env.kwargs", '{"is_slippery": false}')
    assert report["value"] == 1


@pytest.mark.parametrize(
    ("config", "flags", "complaint"),
    [
        ({"preset": "pixels"}, "--env.size 84", "network takes; this agent was trained with 64,16"),
        ({"preset": "pixels"}, "--env.silhouettes false", "would change what the network takes"),
        ({}, "--env.observation pixels", "network takes; this agent was trained with state5"),
        ({}, "--env.pipe-gap 5", "env.pipe_gap: input should be greater than or equal to 25"),
        ({}, "--env.pipegap 90", "did you mean env.pipe_gap?"),
        ({}, "--env.backend real", "only in training; flapx evaluate has --simulator"),
        ({}, "--env.frame-limit 9", "only in training"),
        ({}, '--env.kwargs {"a":1}', "env.kwargs is not for Flappy Bird"),
        ({}, "--env.id CartPole-v1", "an agent of FlappyBird-v0 cannot play CartPole-v1"),
        ({}, "--learner.lr 1", "unrecognized arguments"),
        (LAKE, "--env.pipe-gap 90", "env.pipe_gap is only for Flappy Bird"),
        (LAKE, '--env.kwargs {"map_name":"8x8"}', "then has 64 inputs and 4 actions, not 16"),
        (LAKE, '--env.kwargs {"depth":1}', "depth"),
    ],
    ids=lambda value: value if str(value).startswith("--") else "",
)
def test_a_change_that_cannot_be_made_gets_one_line(tmp_path, capfd, config, flags, complaint):
    run = save(tmp_path, make_config(**config))
    for command in ["evaluate"], ["play", "--record", str(tmp_path / "a.gif")]:
        assert main([*command, str(run), *flags.split()]) == 2
        [line] = capfd.readouterr().err.splitlines()
        assert complaint in line


def test_only_the_game_can_change(tmp_path):
    with pytest.raises(InputError, match=r"network\.width is not a setting of the game"):
        load_agent(save(tmp_path, make_config()), {"network.width": 8})
