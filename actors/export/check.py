"""Holds an exported model, run by onnxruntime, against the agent in real play."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import gymnasium
import numpy as np
import onnxruntime

from actors.agent import Agent
from actors.export import INPUT, OUTPUTS
from actors.playthrough import Decision, play
from common.errors import FlapxError

BATCH = 50
TOLERANCE = 1e-3  # relative; two runtimes add in different orders
LEAST_RISK = 1e-30  # near the end of float32's range, where its precision runs out


@dataclass
class Agreement:
    decisions: int = 0
    ties: int = 0
    """Decisions in which rounding tipped the choice between two equally good actions."""
    largest_error: float = 0
    """Of a Q-value, relative."""


def _decisions(agent: Agent, env: gymnasium.Env) -> Iterator[Decision]:
    latest = None
    for moment in play(agent, env, seed=0):
        if moment.decision is not latest:
            yield (latest := moment.decision)


def check(model: bytes, agent: Agent, env: gymnasium.Env, count: int) -> Iterator[Agreement]:
    """Yields the totals after each batch, and raises at the first real difference."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # idle ones would spin while the game plays
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    decisions, agreement = islice(_decisions(agent, env), count), Agreement()
    while batch := list(islice(decisions, BATCH)):
        stacks, expected = map(np.stack, zip(*batch, strict=True))
        q_values, actions = session.run(OUTPUTS, {INPUT: stacks})
        chosen = actions - agent.spec.first_action
        # A risk counts at any size, but a return near 0 is a sum of larger terms.
        least = LEAST_RISK if agent.network.log_odds else max(1, np.abs(expected).max())
        scale = np.maximum(np.abs(expected), least)
        error = (np.abs(q_values - expected) / scale).max()
        if not error <= TOLERANCE:
            raise FlapxError(f"the ONNX model's Q-values are off by {error:.1%}; nothing written")
        if (chosen != q_values.argmax(1)).any():
            raise FlapxError("the ONNX model does not pick its best action; nothing written")
        agreement.decisions += len(batch)
        agreement.ties += int((chosen != expected.argmax(1)).sum())
        agreement.largest_error = max(agreement.largest_error, float(error))
        yield agreement
