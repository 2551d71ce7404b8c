"""Environments that go wrong, as tests.faults.envs:NAME-v0."""

import os
import time
from pathlib import Path

import gymnasium
import numpy as np

HEALTHY_STEPS = 1500


class Coin(gymnasium.Env):
    """Pays for action 1. Its subclasses misbehave once their process has played for a while."""

    observation_space = gymnasium.spaces.Box(0, 1, (1,))
    action_space = gymnasium.spaces.Discrete(2)
    steps = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        type(self).steps += 1
        if self.steps > HEALTHY_STEPS:
            action = self.misbehave() or action
        return np.zeros(1, np.float32), float(action), False, False, {}

    def misbehave(self):
        """May return a reward."""


class Raising(Coin):
    def misbehave(self):
        raise ZeroDivisionError("the simulator broke")


class Hanging(Coin):
    def misbehave(self):
        time.sleep(3600)


class Rich(Coin):
    def misbehave(self):
        return 1e39


class Slow(Coin):
    def step(self, action):
        time.sleep(0.4)
        return super().step(action)


class HangingWhenJudged(Coin):
    """The evaluator's seeds have bit 30 set."""

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.judged = bool(seed >> 30)
        return super().reset(seed=seed)

    def step(self, action):
        if self.judged and list(Path(os.environ["RUN"]).glob("checkpoints/*-final/manifest.json")):
            self.misbehave()
        return np.zeros(1, np.float32), float(action), False, False, {}

    def misbehave(self):
        time.sleep(3600)


class RaisingWhenJudged(HangingWhenJudged):
    def __init__(self):
        Path("~/level.txt").expanduser().read_text()

    misbehave = Raising.misbehave


for kind in (Coin, Raising, Hanging, Rich, Slow, HangingWhenJudged, RaisingWhenJudged):
    gymnasium.register(f"{kind.__name__}-v0", kind, max_episode_steps=5)
