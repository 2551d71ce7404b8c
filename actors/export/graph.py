"""Turns an agent's network into an ONNX model."""

import io
import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from actors.agent import Agent
from actors.export import INPUT, OUTPUTS
from common import VERSION
from common.errors import InputError

OPSET = 18  # the oldest that the exporter writes without converting


class Policy(nn.Module):
    def __init__(self, agent: Agent) -> None:
        super().__init__()
        self.network, self.first_action = agent.network, agent.spec.first_action

    def forward(self, stacks: Tensor) -> tuple[Tensor, Tensor]:
        q_values = self.network(stacks)
        if self.network.log_odds:
            # onnxruntime's Sigmoid rounds small chances to 0, and would tie all safe actions.
            q_values = -1 / (1 + q_values.exp())
        # Of Q and not of the log-odds, so that where Q saturates, ties fall as in the agent.
        return q_values, q_values.argmax(1) + self.first_action


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter warns of its own internals, and prints whole graphs when it fails."""
    logging.disable()
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(logging.NOTSET)


def _convert(agent: Agent) -> onnx.ModelProto:
    shape = (2, *agent.spec.shape, agent.config.env.stack)  # a batch of 1 would be taken as fixed
    try:
        with _quietly():
            program = torch.onnx.export(
                Policy(agent).eval(),
                (torch.zeros(shape, dtype=getattr(torch, agent.spec.dtype)),),
                input_names=[INPUT],
                output_names=OUTPUTS,
                dynamic_shapes=({0: "batch"},),
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:  # a user's own network can do anything
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(f"torch cannot export {agent.config.network.kind}: {cause}") from error
    assert program is not None
    return program.model_proto


def to_onnx(agent: Agent, metadata: dict[str, Any]) -> bytes:
    model = _convert(agent)
    model.producer_name, model.producer_version = "flapx", VERSION
    for part in (model.graph, *model.graph.node):  # stack traces, with this machine's paths
        part.ClearField("metadata_props")
    onnx.helper.set_model_props(model, {key: json.dumps(value) for key, value in metadata.items()})
    onnx.checker.check_model(model)
    return model.SerializeToString()
