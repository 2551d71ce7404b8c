"""Plays an agent in its real environment, frame by frame, as a user's own loop would."""

from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from actors.agent import Agent
from common.errors import InputError, last_line


class Decision(NamedTuple):
    stack: np.ndarray
    """The network's input, with time as the last axis."""
    q_values: np.ndarray


class PlayFrame(NamedTuple):
    screen: np.ndarray | None
    """The rendered screen, or None if the environment was made without rendering."""
    decision: Decision
    """The latest decision, which stays the same object until the agent decides again."""
    episode: int
    """The episode's number, counted from 1."""
    score: float
    """The episode's score so far."""
    last: bool
    """Whether the episode ends here."""


def open_env(agent: Agent, render: bool = False) -> gymnasium.Env:
    env = agent.task.for_scoring().make_env(render)
    if render and env.render_mode != "rgb_array":
        raise InputError(f"{agent.config.env.id} cannot be shown: it has no render mode rgb_array")
    return env


def _screen(env: gymnasium.Env, env_id: str) -> np.ndarray | None:
    if env.render_mode != "rgb_array":
        return None
    try:
        screen = np.asarray(env.render())
    except (gymnasium.error.Error, NotImplementedError) as error:
        raise InputError(f"{env_id} cannot be shown: {last_line(repr(error))}") from error
    if screen.ndim != 3 or screen.shape[2] < 3 or screen.dtype != np.uint8:
        raise InputError(f"{env_id} cannot be shown: its render() gives no RGB picture of bytes")
    return screen


def play(agent: Agent, env: gymnasium.Env, seed: int) -> Iterator[PlayFrame]:
    """Yields frames for ever. Episodes use consecutive seeds, starting at `seed`."""
    config = agent.config.env
    for episode in count(1):
        observation, info = env.reset(seed=seed + episode - 1)
        agent.reset()
        score = 0.0
        for frame in count():
            screen = _screen(env, config.id)
            seen: Any = screen if agent.task.sees_screen else observation
            action = agent.act(seen, info)
            if frame % config.frame_skip == 0:
                assert agent.stacks is not None
                decision = Decision(agent.stacks[0], agent.latest_q)
            yield PlayFrame(screen, decision, episode, score, last=False)
            observation, reward, ended, truncated, info = env.step(action)
            score = agent.task.score_after(score, float(reward), info)
            if ended or truncated:
                break
        yield PlayFrame(_screen(env, config.id), decision, episode, score, last=True)
