"""Environments of the kinds that people really bring, as tests.odd_envs:NAME-v0.

Each step shows one of three symbols, and the matching action earns 1. Episodes have 8 steps.
"""

import os
import random
import time

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple

STEPS = 8


class Match(gymnasium.Env):
    observation_space, action_space = Discrete(3, start=4), Discrete(3)

    def __init__(self, pay=1.0):
        self.pay = pay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age, self.symbol = 0, self.draw()
        return self.show(self.symbol), self.info()

    def step(self, action):
        assert action in self.action_space
        reward = self.pay * self.is_right(action)
        self.age, self.symbol = self.age + 1, self.draw()
        return self.show(self.symbol), reward, self.age == STEPS, False, self.info()

    def draw(self):
        return int(self.np_random.integers(3))

    def show(self, symbol):
        return 4 + symbol

    def is_right(self, action):
        return action == self.symbol

    def info(self):
        return {}


def painted(space, place, value, background=0):
    """A kind of Match whose symbol decides which cells differ from the background."""

    def show(_, symbol):
        array = np.full(space.shape, background, space.dtype)
        array[place(symbol)] = value
        return array

    return {"observation_space": space, "show": show}


PAINTED = {
    "Faint": painted(Box(-1e5, 1e5, (3,)), lambda s: s, 1e-4),
    "Timestamps": painted(Box(-np.inf, np.inf, (3,), float), lambda s: s, 2e9 + 1, 2e9),
    "Codes": painted(Box(0, 255, (6, 6, 2), "u1"), lambda s: (5, s, 1), 2, 1),
    "Table": painted(Box(-500, 500, (20, 18)), lambda s: (19, s), 0.01),
    "Planes": painted(Box(0, 1, (5, 9, 9), bool), lambda s: (s, 4, 4), True),
    "Colours": painted(Box(0, 255, (30, 27, 3), "u1"), lambda s: (29, 26, s), 200),
    "Frames": painted(Box(0, 255, (2, 28, 28, 3), "u1"), lambda s: (1, ..., s), 90),
}


class Mixed(Match):
    """Only the picture and the dial together give the symbol."""

    observation_space = Dict(
        camera=Box(0, 255, (8, 8, 3), "u1"),
        rest=Tuple([MultiDiscrete([3, 2]), MultiBinary(2), Box(0, 1)]),
    )

    def show(self, symbol):
        dial, camera = int(self.np_random.integers(3)), np.zeros((8, 8, 3), "u1")
        camera[..., (symbol - dial) % 3] = 255
        return {"camera": camera, "rest": (np.array([dial, 0]), np.int8([0, 1]), np.float32([0.5]))}


class Words(Match):
    observation_space = Text(20)

    def show(self, symbol):
        return f"pick the {['red', 'green', 'blue'][symbol]} one"


class TwoHands(Match):
    action_space = MultiDiscrete([3, 2], start=[-1, 5])

    def is_right(self, action):
        return action.tolist() == [self.symbol - 1, 6]


class Buttons(Match):
    action_space = MultiBinary(3)

    def is_right(self, action):
        return action.tolist() == np.eye(3)[self.symbol].tolist()


class Masked(Match):
    """It shows nothing. Of the two allowed actions, the symbol's is right and the other is not."""

    action_space = Discrete(4)

    def show(self, symbol):
        return 4

    def info(self):
        return {"action_mask": np.int8([*(np.arange(3) == self.symbol), 1])}

    def is_right(self, action):
        assert action in (self.symbol, 3), "that action was ruled out"
        return action != 3


class Singleton(Match):
    """Its state belongs to the process, as that of many simulators does."""

    symbol = property(lambda _: SIMULATOR[0], lambda _, symbol: SIMULATOR.__setitem__(0, symbol))


class Exclusive(Match):
    """A second one cannot even be made in the same process."""

    def __init__(self):
        super().__init__()
        assert not PORT, "the port is in use"
        PORT.append(self)

    def close(self):
        PORT.clear()


class Unseeded(Match):
    def draw(self):
        return int(np.random.default_rng().integers(3))


class GlobalDraws(Match):
    def draw(self):
        return (random.randrange(3) + np.random.randint(3)) % 3


class Waiting(Match):
    def draw(self):
        time.sleep(0.004)
        return super().draw()


class WaitingGlobalDraws(Waiting, GlobalDraws):
    pass


class Talkative(Match):
    def draw(self):
        print("from Python")
        os.write(1, b"from a library\n")
        return super().draw()


class OldStep(Match):
    def step(self, action):
        observation, reward, done, _, info = super().step(action)
        return observation, reward, done, info


class OldReset(Match):
    def reset(self, **options):
        return super().reset(**options)[0]


class ResetWithoutSeed(Match):
    def reset(self):
        return super().reset()


class Misshapen(Match):
    observation_space = Box(0, 1, (2, 3))

    def show(self, symbol):
        return np.zeros((3, 2), np.float32)


class Rewards(Match):
    def is_right(self, action):
        return np.ones(2)


SIMULATOR, PORT = [0], []
for name, attributes in PAINTED.items():
    globals()[name] = type(name, (Match,), attributes | {"__module__": __name__})
for kind in (Match, WaitingGlobalDraws, *Match.__subclasses__()):
    gymnasium.register(f"{kind.__name__}-v0", kind)
