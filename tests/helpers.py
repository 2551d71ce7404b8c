"""Small things that many tests share."""

from types import SimpleNamespace

import numpy as np

from actors.actor import Actor
from actors.envs import env_spec, task_for
from actors.envs.base import StepResult
from common import settings
from common.config import FAR, EnvConfig
from common.messages import Counts
from common.spec import Spec
from deploy.runtime.executors import InlineExecutor
from deploy.runtime.resources import Machine, resolve
from deploy.runtime.serial import LocalReplayWriter, LocalWeightStore
from learner.loop import Learner
from replay.server import ReplayServer


def make_config(preset="state", **changes):
    """Settings are given as section__name."""
    layer = {name.replace("__", "."): value for name, value in changes.items()}
    return settings.from_preset({"preset": preset} | layer)


def state_twin(config):
    """The same game, observed as its 12 values."""
    changes = {"observation": "state12", "frame_max": False, "threshold": 0, "backend": "auto"}
    changes |= {"closeness_penalty": False}
    return EnvConfig(**config.model_dump() | changes)


def pilot(states):
    """Flaps just above the next gap's lower edge. It only takes tests on long flights."""
    passed = states[:, 0] * 288 < 5
    bottom = np.where(passed, states[:, 5], states[:, 2]) * 512
    bottom = np.where(bottom == 512, 270, bottom)
    return (states[:, 9] * 512 + 24 + states[:, 10] * 10 + 2 >= bottom).astype(np.int64)


class Chain:
    """A toy task with known Q-values. Action 1 steps along three states, and the last step earns
    1 and ends it; action 0 stays put for nothing, except in the middle, where it is fatal."""

    SPEC = Spec((3,), "float32", (0.5, 0.5))

    def __init__(self, size, limit=7):
        self.state, self.age, self.limit = np.zeros(size, int), np.zeros(size, int), limit

    def __len__(self):
        return len(self.state)

    def reset(self, games):
        self.state[games] = self.age[games] = 0
        return np.eye(3, dtype=np.float32)[self.state[games]]

    def close(self):
        pass

    def step(self, actions):
        won, lost = (self.state == 2) & (actions == 1), (self.state == 1) & (actions == 0)
        self.state, self.age = np.minimum(self.state + actions, 2), self.age + 1
        observations, ones = np.eye(3, dtype=np.float32)[self.state], np.ones(len(self), int)
        return StepResult(
            observations,
            won - 1.0 * lost,
            ones,
            won * 1,
            won | lost,
            self.age >= self.limit,
            FAR * ones,
        )


def wire(config, spec=None, games=None, state=None):
    """A replay server, an actor and a learner, joined directly."""
    config = resolve(config, Machine(2, 2**40, has_gpu=config.learner.device == "cuda"), 1, 1)
    spec = spec or env_spec(config)
    games = games or task_for(config.env).make_envs(range(config.actor.games))
    replay, weight_store = ReplayServer(config, spec, 1, Counts()), LocalWeightStore()
    actor = Actor(
        config, spec, games, 0, 2, 0, LocalReplayWriter(replay, weight_store), InlineExecutor()
    )
    learner = Learner(config, spec, 3, replay, weight_store, InlineExecutor(), state)
    return SimpleNamespace(
        config=config,
        spec=spec,
        replay=replay,
        weight_store=weight_store,
        actor=actor,
        learner=learner,
    )


def train(system, updates):
    while system.learner.updates < updates:
        system.learner.step()
        system.actor.step()
    return system


TINY = {
    "actor__games": 8,
    "actor__chunk_decisions": 4,
    "replay__capacity": 2000,
    "replay__min_size": 100,
    "learner__batch_size": 16,
    "learner__prefetch": 2,
    "learner__publish_every": 4,
    "network__width": 16,
}
