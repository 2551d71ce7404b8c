"""A trained agent, for use in your own loop.

agent = load_agent("runs/first")
agent.reset()                       # at each episode's start
action = agent.act(observation)     # once per game frame
"""

import os
from collections import deque

import numpy as np
from numpy.typing import ArrayLike

from actors.envs.observations import Observer, frame_actions, game_spec
from actors.envs.spaces import OtherObserver, require_finite
from common import checkpoint, settings
from common.checkpoint import Checkpoint
from common.errors import InputError
from common.networks import QNetwork
from common.spec import Spec
from common.stacking import FrameStack
from common.storage import Folder

INPUTS = {
    "pixels": "env.render() of a game made with render_mode='rgb_array'",
    "lidar": "the 180 rays of a game made with use_lidar=True",
} | dict.fromkeys(("state12", "state5"), "the 12 values of a game made with use_lidar=False")


class Agent:
    """Plays greedily, with the frame skip, stacking and preprocessing that it was trained with."""

    def __init__(self, source: Checkpoint) -> None:
        saved = source.load(checkpoint.AGENT)
        self.source = source
        # In fp32, so that it plays alike on every machine.
        self.config = settings.build(saved["config"], {"learner.precision": "fp32"})
        self._observer: Observer | OtherObserver
        if self.config.env.is_flappy:
            self.spec, self._observer = game_spec(self.config), Observer(self.config.env)
        else:  # its environment need not be installed here
            self.spec = Spec(**saved["spec"])
            self._observer = OtherObserver(self.spec, self.config.env.id)
        self.network = QNetwork(self.config, self.spec)
        self.network.load_state_dict(saved["weights"])
        self.stacks: np.ndarray | None = None
        """What the network saw at the latest decision."""
        self.q_values = np.zeros(self.spec.actions, np.float32)
        self._stack: FrameStack | None = None
        self._planned: deque[int] = deque()

    def reset(self) -> None:
        self._observer.reset()
        self._stack = self.stacks = None
        self._planned.clear()

    def act(self, observation: ArrayLike) -> int:
        """Takes the environment's observation, or `env.render()` for a `pixels` agent."""
        if not self._planned:
            self._planned.extend(
                frame_actions(self.config.env, self._decide(np.asarray(observation)))
            )
        return self._planned.popleft()

    def _decide(self, seen: np.ndarray) -> int:
        self._check(seen)
        frame = require_finite(self._observer(seen), self.config.env.id)[np.newaxis]
        self._stack = self._stack or FrameStack(frame, self.config.env.stack)
        self._stack.push(frame)
        self.stacks = self._stack.stacks()
        self.q_values = self.network.predict(self.stacks)[0]
        return int(self.q_values.argmax()) + self.spec.first_action

    def _check(self, seen: np.ndarray) -> None:
        kind, shape = self.config.env.observation, self._observer.input_shape
        if seen.shape != shape or (kind == "pixels" and seen.dtype != np.uint8):
            wanted = INPUTS.get(kind, f"an observation of {self.config.env.id}, of shape {shape}")
            raise ValueError(f"this agent takes {wanted}, not {seen.dtype} of shape {seen.shape}")


def load_agent(path: str | os.PathLike[str]) -> Agent:
    """From one checkpoint, or from a run directory: its best agent, or else its newest."""
    folder = Folder.at(path)
    if folder.name in (checkpoint.AGENT, checkpoint.LEARNER, checkpoint.MANIFEST):
        folder = folder.parent
    if checkpoint.MANIFEST in folder.names():
        return Agent(Checkpoint(folder))
    candidates = checkpoint.committed(folder, ["best"])
    candidates += checkpoint.committed(folder, checkpoint.RESUMABLE)
    if not candidates:
        raise InputError(f"{folder} is neither a checkpoint nor a run that has saved one")
    return checkpoint.first_sound(candidates, Agent)
