"""A trained agent, for use in your own loop.

agent = load_agent("runs/first")
agent.reset()                       # at each episode's start
action = agent.act(observation)     # once per environment step
"""

import os
from collections import deque
from typing import Any

import numpy as np

from actors.changed_game import change_game
from actors.envs import task_for
from actors.envs.base import env_action, require_finite
from common import checkpoint, settings
from common.checkpoint import Checkpoint
from common.checkpoint_files import AgentContents
from common.errors import InputError
from common.layers import Layer
from common.networks import QNetwork
from common.stacking import FrameStack
from common.storage import Folder


class Agent:
    """Plays greedily, with the frame skip, stacking and preprocessing that it was trained with."""

    def __init__(self, source: Checkpoint, changes: Layer | None = None) -> None:
        saved = source.load(checkpoint.AGENT)
        self.source = source
        # fp32 makes the agent choose the same actions on every machine.
        self.config = settings.build(saved["config"], {"learner.precision": "fp32"})
        self.changes: Layer = {}
        """The game's settings that are not those of training."""
        if changes:
            trained, self.config = self.config, change_game(self.config, changes)
            before, after = map(settings.as_layer, (trained, self.config))
            self.changes = {name: value for name, value in after.items() if value != before[name]}
        self.task = task_for(self.config.env, self.config.actor.isolation)
        spec = AgentContents.model_validate(saved).spec
        self.spec = self.task.spec_of_agent(spec, self.config.explore)
        self._preprocessor = self.task.make_preprocessor(self.spec)
        self.network = QNetwork(self.config, self.spec).eval()
        self.network.load_state_dict(saved["weights"])
        self.stacks: np.ndarray | None = None
        """The network's input at the latest decision."""
        self.q_values = np.zeros(self.spec.actions, np.float32)
        self._stack: FrameStack | None = None
        self._planned: deque[Any] = deque()

    def reset(self) -> None:
        self._preprocessor.reset()
        self._stack = self.stacks = None
        self._planned.clear()

    def act(self, observation: Any, info: dict[str, Any] | None = None) -> Any:
        """Takes the environment's observation, or `env.render()` for a `pixels` agent.

        `info` is needed only if the environment gives its `action_mask` there.
        """
        if self._planned:
            self._preprocessor.skip(observation)
        else:
            output = self._decide(observation, info or {})
            self._planned.extend(self.task.frame_actions(env_action(self.spec, output)))
        return self._planned.popleft()

    def _decide(self, observation: Any, info: dict[str, Any]) -> int:
        frame = self._preprocessor(observation, info)[np.newaxis]
        require_finite(frame, self.config.env.id)
        self._stack = self._stack or FrameStack(frame, self.config.env.stack)
        self._stack.push(frame)
        self.stacks = self._stack.stacks()
        self.q_values = self.network.predict(self.stacks)[0]
        return int(self.q_values.argmax())


def load_agent(path: str | os.PathLike[str], changes: Layer | None = None) -> Agent:
    """Loads a checkpoint, or from a run directory its best agent, or else its newest.

    `changes` are settings of the game that it is to play, such as {"env.background": "night"}.
    """
    folder = Folder.at(path)
    if folder.name in (checkpoint.AGENT, checkpoint.LEARNER, checkpoint.MANIFEST):
        folder = folder.parent
    if checkpoint.MANIFEST in folder.names():
        return Agent(Checkpoint(folder), changes)
    candidates = checkpoint.committed(folder, ["best"])
    candidates += checkpoint.committed(folder, checkpoint.RESUMABLE)
    if not candidates:
        raise InputError(f"{folder} is neither a checkpoint nor a run that has saved one")
    return checkpoint.first_undamaged(candidates, lambda source: Agent(source, changes))
