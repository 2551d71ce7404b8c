"""Odd environments are learned at the default settings, and wrong ones are refused in a line."""

import json
import subprocess
import sys

import pytest
import torch

from actors.agent import load_agent
from actors.envs import task_for
from actors.envs.probe import probe
from common.config import EnvConfig
from deploy import api
from deploy.cli import main
from tests.e2e.harness import ROOT, checkpoints
from tests.odd_envs import PAINTED, STEPS

# These only shorten the test.
QUICK = "--serial --learner.record false --replay.min-size 500 --evaluator.share 0"


def train(name, directory, *flags, frames=3500):
    arguments = f"train {QUICK} --env.id tests.odd_envs:{name}-v0 --frames {frames}".split()
    return main([*arguments, "--run-dir", str(directory), *flags])


def reward(directory):
    (card,) = api.evaluate([str(directory)], episodes=8)
    return card.score.skill.value


@pytest.mark.parametrize(
    "name", ["Match", *PAINTED, "Mixed", "Words", "TwoHands", "Buttons", "Masked", "Singleton"]
)
def test_it_is_learned(name, tmp_path):
    assert train(name, tmp_path) == 0
    assert reward(tmp_path) == STEPS


@pytest.mark.parametrize("name", ["Timestamps", "Mixed", "Masked", "TwoHands"])
def test_a_resumed_run_a_loaded_agent_and_an_export_agree(name, tmp_path):
    run = tmp_path / "run"
    assert train(name, run) == 0
    before = load_agent(run).network.torso.scaler
    assert train(name, run, "--resume", "--replay.save", "false", frames=3600) == 0
    agent = load_agent(run)
    torch.testing.assert_close(agent.network.torso.scaler.scale, before.scale, rtol=0.05, atol=0)
    env, total = agent.task.make_env(), 0
    observation, info = env.reset(seed=5)
    for _ in range(STEPS):
        observation, earned, _, _, info = env.step(agent.act(observation, info))
        total += earned
    export = api.export(str(run), out=str(tmp_path / "agent.onnx"), decisions=20)
    assert total == STEPS and export.agreement.largest_error < 1e-4


def test_a_masked_agent_does_not_play_blind(tmp_path):
    assert train("Masked", tmp_path, frames=1) == 0
    with pytest.raises(ValueError, match="pass `info` to act"):
        load_agent(tmp_path).act(4)


@pytest.mark.parametrize(
    ("name", "isolation"),
    [
        *(("Match", "none"), ("GlobalDraws", "none"), ("Waiting", "threads")),
        *((name, "processes") for name in ("Singleton", "Exclusive", "Unseeded")),
        ("WaitingGlobalDraws", "processes"),
    ],
)
def test_copies_are_kept_apart_where_they_must_be(name, isolation):
    config = EnvConfig(id=f"tests.odd_envs:{name}-v0", observation="vector")
    assert probe(config).isolation == isolation
    assert task_for(config).waits == name.startswith("Waiting")


@pytest.mark.parametrize(
    ("name", "isolations"),
    [("GlobalDraws", ["auto", "auto"]), ("Match", ["none", "threads", "processes"])],
)
def test_a_seed_gives_the_same_weights(name, isolations, tmp_path):
    weights = []
    for number, isolation in enumerate(isolations):
        flags = "--actor.isolation", isolation, "--actor.games", "4"
        assert train(name, tmp_path / str(number), *flags, frames=1200) == 0
        (final,) = checkpoints(tmp_path / str(number), "final")
        weights.append(torch.load(final / "learner.pt")["online"])
        torch.testing.assert_close(weights[-1], weights[0], rtol=0, atol=0)


def test_what_an_environment_prints_stays_out_of_the_json(tmp_path):
    assert train("Talkative", tmp_path, frames=1) == 0
    command = [sys.executable, "-m", "deploy.cli", "evaluate", tmp_path, "--json"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert json.loads(result.stdout)["episodes"] == 100 and "from a library" in result.stderr


@pytest.mark.parametrize(
    ("name", "flags", "cause"),
    [
        ("OldStep", [], "old Gym interface; step() must return"),
        ("OldReset", [], "old Gym interface; reset() must return"),
        ("ResetWithoutSeed", [], "old Gym interface; reset() must take seed"),
        ("Misshapen", [], "of shape (2, 3), but it has the shape (3, 2)"),
        ("Rewards", [], "a reward must be one number"),
        ("Match", ["--env.kwargs", "{pay: 2}"], "env.kwargs: it is not JSON"),
        ("Match", ["--env.kwargs", '{"wage": 2}'], "wage"),
        ("Match", ["--env.wrappers", "Nothing"], "env.wrappers: cannot apply 'Nothing'"),
    ],
)
def test_a_mistake_gets_one_line_before_anything_starts(name, flags, cause, tmp_path, capsys):
    arguments = "--env.id", f"tests.odd_envs:{name}-v0", "--run-dir", str(tmp_path / "run")
    assert main(["train", *arguments, *flags]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line and not (tmp_path / "run").exists()


def test_arguments_and_wrappers_are_stored_with_the_run(tmp_path):
    (file := tmp_path / "settings.toml").write_text(
        """[env]
        kwargs = {pay = 5}
        wrappers = ["FlattenObservation", {"gymnasium.wrappers.ClipReward" = {max_reward = 3}}]"""
    )
    run = tmp_path / "run"
    assert train("Match", run, "--config", str(file), frames=5000) == 0
    assert reward(run) == 3 * STEPS
    assert train("Match", run, "--resume", "--config", str(run / "config.toml")) == 0
    assert train("Match", run, "--resume", "--env.kwargs", '{"pay": 1}') == 2
