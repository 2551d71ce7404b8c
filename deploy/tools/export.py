"""Exports an agent as one ONNX file, and checks that onnxruntime plays as the agent does."""

import io
import json
import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, redirect_stderr, suppress
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import onnx
import onnxruntime
import torch
from torch import Tensor, nn

from actors.agent import Agent
from actors.envs import task_for
from actors.envs.base import env_action
from actors.scoring import EvalRollout
from common import VERSION
from common.errors import FlapxError, InputError
from common.plugins import require
from common.spec import MASKED
from common.storage import Folder, whole_file
from deploy.tools.playthrough import open_env

INPUT, OUTPUTS = "stacks", ("q_values", "action")
OPSET = 18  # This is the oldest opset that both exporters write without converting.
GRAPH: dict[str, Any] = {
    "input_names": [INPUT],
    "output_names": [*OUTPUTS],
    "opset_version": OPSET,
    "verbose": False,
}
METADATA_FORMAT = 1
STACKING = (
    f"The input `{INPUT}` holds the frames of the last `stack` decisions on its last axis, oldest "
    "first. An episode starts with its first frame repeated."
)
ACTING = {
    "tap": "Step with `action` once, and with 0 for the rest of `frame_skip` steps.",
    "hold": "Step with `action` `frame_skip` times.",
}

BATCH = 50
TOLERANCE = 1e-3  # This relative error allows for the runtimes summing in different orders.
LEAST_RISK = 1e-30  # Below this, float32 is near the end of its range and loses precision.


def export_agent(
    agent: Agent, file: Path, decisions: int, on_progress: Callable[[str], None]
) -> Export:
    on_progress("converting the network")
    with open_env(agent) as env:
        model = to_onnx(agent, describe(agent, env))
    for agreement in check(model, agent, decisions):
        on_progress(f"checked {agreement.decisions:,} of {decisions:,}")
    with whole_file(file) as partial:
        partial.write_bytes(model)
    return Export(file, agent.source.folder, agreement)


class Policy(nn.Module):
    def __init__(self, agent: Agent) -> None:
        super().__init__()
        self.network, self.first_action = agent.network, agent.spec.first_action

    def forward(self, stacks: Tensor) -> tuple[Tensor, Tensor]:
        q_values = self.network.q_values(stacks)
        return q_values, q_values.argmax(1) + self.first_action


@contextmanager
def _quietly() -> Iterator[None]:
    """Silences the exporter, which warns about its internals and prints graphs when it fails."""
    logging.disable()
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(logging.NOTSET)


def _convert(agent: Agent) -> onnx.ModelProto:
    shape = (2, *agent.spec.shape, agent.config.env.stack)  # A batch of 1 would be made fixed.
    stacks = torch.zeros(shape, dtype=getattr(torch, agent.spec.dtype))
    policy = Policy(agent).eval()
    # A trace would silently keep only one side of a branch, and flapx's own networks have none.
    if not agent.config.own_code:
        with suppress(Exception):  # torch has deprecated tracing, so it may stop working.
            return _by_tracing(policy, stacks)
    require("onnxscript", "onnx")
    try:
        return _by_torch_export(policy, stacks)
    except torch.onnx.OnnxExporterError as error:  # A user's own network may not be exportable.
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(f"torch cannot export {agent.config.network.kind}: {cause}") from error


def _by_tracing(policy: Policy, stacks: Tensor) -> onnx.ModelProto:
    """Saves the seconds that torch.export takes to import and run torch's compiler."""
    file: Any = io.BytesIO()
    axes = {name: {0: "batch"} for name in (INPUT, *OUTPUTS)}
    with _quietly():
        torch.onnx.export(policy, (stacks,), file, dynamo=False, dynamic_axes=axes, **GRAPH)
    return onnx.load_from_string(file.getvalue())


def _by_torch_export(policy: Policy, stacks: Tensor) -> onnx.ModelProto:
    with _quietly():
        program = torch.onnx.export(policy, (stacks,), dynamic_shapes=({0: "batch"},), **GRAPH)
    assert program is not None
    return program.model_proto


def _spell_out_sigmoids(graph: onnx.GraphProto) -> None:
    """onnxruntime's Sigmoid rounds small chances to 0, and would tie all safe actions."""
    make, nodes = onnx.helper.make_node, []
    for node in graph.node:
        if node.op_type != "Sigmoid":
            nodes.append(node)
            continue
        (x,), (y,) = node.input, node.output
        nodes += [
            make("Constant", [], [f"{y}.float"], value_float=1.0),
            make("CastLike", [f"{y}.float", x], [f"{y}.one"]),
            make("Neg", [x], [f"{y}.neg"]),
            make("Exp", [f"{y}.neg"], [f"{y}.exp"]),
            make("Add", [f"{y}.exp", f"{y}.one"], [f"{y}.sum"]),
            make("Reciprocal", [f"{y}.sum"], [y]),
        ]
    graph.ClearField("node")
    graph.node.extend(nodes)


def to_onnx(agent: Agent, metadata: dict[str, Any]) -> bytes:
    model = _convert(agent)
    _spell_out_sigmoids(model.graph)
    # A trace may leave this size unknown.
    model.graph.output[0].type.tensor_type.shape.dim[1].dim_value = agent.spec.actions
    model.producer_name, model.producer_version = "flapx", VERSION
    for part in (model.graph, *model.graph.node):  # Stack traces would leak this machine's paths.
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    onnx.helper.set_model_props(model, {key: json.dumps(value) for key, value in metadata.items()})
    onnx.checker.check_model(model)
    return model.SerializeToString()


def describe(agent: Agent, env: gymnasium.Env) -> dict[str, Any]:
    """Returns what a user of the model must know besides the network, as data and in words."""
    task, config = agent.task, agent.config.env
    numbers, steps = task.export_preprocessing(agent.spec)
    is_risk = agent.network.head.q_is_risk
    return {
        "format": METADATA_FORMAT,
        "steps": [*steps, STACKING, ACTING[task.action_rule]],
        "env_id": config.id,
        "env_kwargs": task.export_env_kwargs(env),
        "observation": config.observation,
        **numbers,
        "stack": config.stack,
        "frame_skip": config.frame_skip,
        "action_rule": task.action_rule,
        "first_action": agent.spec.first_action,
        "env_actions": [
            np.asarray(env_action(agent.spec, each)).tolist() for each in range(agent.spec.actions)
        ],
        "action_names": task.action_names(agent.spec),
        "q_values": "minus the discounted risk" if is_risk else "discounted return",
        "checkpoint": agent.source.folder.name,
    }


@dataclass
class Agreement:
    decisions: int = 0
    ties: int = 0
    """Decisions in which rounding tipped the choice between two equally good actions."""
    largest_error: float = 0
    """The largest relative error of any Q-value."""


def _decisions(agent: Agent, count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields the network's inputs and Q-values from real play, in batches."""
    task = task_for(agent.config.env, isolation="none")  # One copy disturbs no other.
    with closing(task.for_scoring("real").make_envs([0])) as envs:
        rollout = EvalRollout(envs, agent.network, agent.config.env.stack)
        for batch in batched(range(count), BATCH, strict=False):
            stacks, q_values = [], []
            for _ in batch:
                rollout.step()
                stacks.append(rollout.inputs)
                q_values.append(rollout.q_values)
            yield np.concatenate(stacks), np.concatenate(q_values)


def check(model: bytes, agent: Agent, count: int) -> Iterator[Agreement]:
    """Yields the totals after each batch, and raises at the first real difference."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Idle threads would spin while the game plays.
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    agreement = Agreement()
    for stacks, expected in _decisions(agent, count):
        q_values, actions = session.run(OUTPUTS, {INPUT: stacks})
        chosen = actions - agent.spec.first_action
        # A tiny risk must still be precise, but a return near 0 is a sum of larger terms.
        least = (
            LEAST_RISK
            if agent.network.head.q_is_risk
            else np.abs(expected[expected > MASKED]).max(initial=1)
        )
        scale = np.maximum(np.abs(expected), least)
        error = (np.abs(q_values - expected) / scale).max()
        if not error <= TOLERANCE:
            raise FlapxError(f"the ONNX model's Q-values are off by {error:.1%}; nothing written")
        if (chosen != q_values.argmax(1)).any():
            raise FlapxError("the ONNX model does not pick its best action; nothing written")
        agreement.decisions += len(stacks)
        agreement.ties += int((chosen != expected.argmax(1)).sum())
        agreement.largest_error = max(agreement.largest_error, float(error))
        yield agreement


class Export(NamedTuple):
    file: Path
    checkpoint: Folder
    agreement: Agreement
