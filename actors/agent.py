"""A trained agent, for use in your own loop.

agent = load_agent("runs/first")
agent.reset()                       # at each episode's start
action = agent.act(observation)     # once per environment step
"""

import os
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any, Literal

import numpy as np

from actors import SHIPPED
from actors.changed_game import change_game
from actors.envs import task_for
from actors.envs.base import env_action, require_finite
from common import checkpoint, settings
from common.checkpoint import Checkpoint
from common.checkpoint_files import AgentContents
from common.errors import WrongObservation
from common.layers import Layer
from common.networks import QNetwork
from common.stacking import FrameStack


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
        self.network = QNetwork(self.config, self.spec)
        self.network.load_state_dict(saved["weights"])
        self.stacks: np.ndarray | None = None
        """The network's input at the latest decision."""
        self.latest_q = np.zeros(self.spec.actions, np.float32)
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

    def q_values(self, batch: Any, time_axis: Literal[1, -1] | None = None) -> np.ndarray:
        """Returns an array of shape (batch, actions), and leaves the episode under way as it is.

        The batch has stacks of frames, oldest first on the last axis or on the second. Without
        stacking it may have observations instead, in a list or as a vector environment gives them.
        `time_axis` is needed only if the shape fits both orders.
        """
        stacks = np.array(self._as_stacks(batch, time_axis), self.spec.dtype, order="C")
        require_finite(stacks, self.config.env.id)
        if not len(stacks):
            return np.empty((0, self.spec.actions), np.float32)
        return self.network.predict(stacks)

    def actions(self, batch: Any, time_axis: Literal[1, -1] | None = None) -> np.ndarray:
        """Returns the greedy action for each item of a batch that `q_values` takes."""
        outputs = self.q_values(batch, time_axis).argmax(axis=1).tolist()
        return np.array([env_action(self.spec, output) for output in outputs])

    def _as_stacks(self, batch: Any, time_axis: int | None) -> np.ndarray:
        frame, depth = self.spec.shape, self.config.env.stack
        array = np.empty(0)
        with suppress(ValueError, TypeError):  # Observations with parts make no array.
            array = np.asarray(batch)
        if (array.shape[1:], depth) == (frame, 1):
            array, time_axis = array[..., np.newaxis], -1
        shapes = {-1: (*frame, depth), 1: (depth, *frame)}
        axes = [
            a for a, shape in shapes.items() if array.shape[1:] == shape and time_axis in (a, None)
        ]
        if len(axes) > 1 and depth > 1:
            raise WrongObservation("time could be on either axis; give time_axis=1 or time_axis=-1")
        if axes:
            if self.spec.dtype == "uint8" and not np.array_equal(array, array.astype(np.uint8)):
                raise WrongObservation("this agent takes whole numbers from 0 to 255")
            return np.moveaxis(array, axes[0], -1)
        if depth > 1:
            raise WrongObservation(
                f"this agent takes stacks of shape {('batch', *frame, depth)}, not {array.shape}; "
                "for single observations, use act()"
            )
        preprocess = self.task.make_preprocessor(self.spec)
        frames = [preprocess(observation, {}) for observation in _unbatched(batch)]
        return np.reshape(frames, (-1, *frame, 1))

    def _decide(self, observation: Any, info: dict[str, Any]) -> int:
        frame = self._preprocessor(observation, info)[np.newaxis]
        require_finite(frame, self.config.env.id)
        self._stack = self._stack or FrameStack(frame, self.config.env.stack)
        self._stack.push(frame)
        self.stacks = self._stack.stacks()
        self.latest_q = self.network.predict(self.stacks)[0]
        return int(self.latest_q.argmax())


def _unbatched(batch: Any) -> list[Any]:
    """Splits what a vector environment gives for a Dict or a Tuple space."""
    if isinstance(batch, Mapping):
        return [dict(zip(batch, row, strict=True)) for row in _unbatched((*batch.values(),))]
    return [*zip(*map(_unbatched, batch), strict=True)] if isinstance(batch, tuple) else [*batch]


def load_agent(path: str | os.PathLike[str] = SHIPPED, changes: Layer | None = None) -> Agent:
    """Loads a checkpoint, or from a run directory its best agent, or else its newest.

    `changes` are settings of the game that it is to play, such as {"env.background": "night"}.
    """
    return checkpoint.first_undamaged(checkpoint.agents_at(path), partial(Agent, changes=changes))
