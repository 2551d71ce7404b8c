"""A task of its own, with no Gymnasium registration, through the commands."""

import json

import gymnasium
import numpy as np

from actors.agent import load_agent
from actors.envs import TASKS
from actors.envs.base import StepResult, Task
from actors.envs.spaces import GymPreprocessor
from common.config import FAR
from common.spec import Spec
from deploy.cli import main

SPEC = Spec((1,), "float32", random_policy=(0.5, 0.5))


class Signs:
    """Each episode shows a number, and pays 1 for telling whether it is positive."""

    def __init__(self, seeds):
        self.rng = np.random.default_rng(list(seeds))
        self.shown, self.playing = np.zeros((len(seeds), 1), "f4"), np.zeros(len(seeds), bool)

    def __len__(self):
        return len(self.shown)

    def reset(self, indices):
        self.shown[indices] = self.rng.choice([-1, 1], (len(indices), 1))
        self.playing[indices] = True
        return self.shown[indices]

    def step(self, actions):
        played, self.playing = self.playing, np.zeros(len(self), bool)
        return StepResult(
            observations=self.shown.copy(),
            rewards=1.0 * played * (actions == (self.shown[:, 0] > 0)),
            frames=1 * played,
            points=0 * played,
            terminated=played,
            truncated=played & False,
            clearance=np.full(len(self), FAR),
        )

    def close(self):
        pass


class OneSign(gymnasium.Env):
    def reset(self, *, seed=None, options=None):
        self.signs = Signs([seed])
        return self.signs.reset([0])[0], {}

    def step(self, action):
        step = self.signs.step(np.array([action]))
        return step.observations[0], step.rewards[0], True, False, {}


class SignTask(Task):
    def spec(self, explore):
        return SPEC

    def make_envs(self, seeds):
        return Signs(seeds)

    def make_env(self, render=False):
        return OneSign()

    def make_preprocessor(self, spec):
        return GymPreprocessor(spec, self.config.id)


def test_it_is_trained_scored_shown_and_loaded(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("actors.envs.TASKS", {"Signs": f"{__name__}:SignTask"} | TASKS)
    flags = "--serial --env.id Signs --frames 9000 --learner.record false"
    assert main(["train", "--run-dir", str(tmp_path), *flags.split()]) == 0
    assert main(["status", str(tmp_path)]) == 0
    assert "best agent: reward 1.00" in capsys.readouterr().out
    assert main(["evaluate", str(tmp_path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["mean_reward"] == 1
    agent = load_agent(tmp_path)
    env = agent.task.make_env()
    assert [env.step(agent.act(env.reset(seed=seed)[0]))[1] for seed in range(8)] == [1] * 8
