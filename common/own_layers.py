"""Takes in a torso or a head of the user's own, and checks the shapes that it gives."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from common.errors import InputError, blamed_on
from common.heads import Head
from common.scaling import Standardize
from common.spec import Spec

MakeTorso = Callable[[Spec, int, int], tuple[nn.Module, int]]
"""Takes the spec, the stack's depth and the width; returns a torso and its number of features."""
TRIAL_BATCH = 3


def checked_torso(
    name: str, make_torso: MakeTorso, spec: Spec, stack: int, width: int
) -> tuple[nn.Module, int]:
    """Tries the user's layers once, so that a mistake gets one line and no traceback."""
    stacks = torch.zeros(TRIAL_BATCH, *spec.shape, stack, dtype=getattr(torch, spec.dtype))
    with blamed_on(f"network.kind: {name}, given input of shape {_shape(stacks)},"):
        made: Any
        if isinstance(make_torso, nn.Module):
            adapted = nn.Sequential(TorchLayout(spec), deepcopy(make_torso)).eval()
            made = adapted, adapted(stacks).shape[-1]
        else:
            made = make_torso(spec, stack, width)
        if not (isinstance(made, tuple) and len(made) == 2 and isinstance(made[0], nn.Module)):
            raise InputError(
                f"network.kind: {name} must return a module and its number of features"
            )
        torso, features = made
        with torch.no_grad():
            found = _shape(torso.eval()(stacks))
    if found != f"(batch, {features})":
        raise InputError(f"network.kind: {name} gives the shape {found}, not (batch, {features})")
    return torso, features


@torch.no_grad()
def check_head(name: str, head: Head, features: int, actions: int, device: str) -> None:
    with blamed_on(f"learner.loss: {name}"):
        found = _shape(head.q_values(head(torch.zeros(TRIAL_BATCH, features, device=device))))
    if found != f"(batch, {actions})":
        raise InputError(
            f"learner.loss: {name} gives Q-values of shape {found}, not (batch, {actions})"
        )


def _shape(values: Tensor) -> str:
    first, *others = values.shape or [""]
    return f"({', '.join(map(str, ['batch' if first == TRIAL_BATCH else first, *others]))})"


class TorchLayout(Standardize):
    """Gives a ready-made module the usual input: flat values, or floats with channels first."""

    def forward(self, stacks: Tensor) -> Tensor:
        scaled = ((stacks - self.center) * self.scale).float()
        return scaled.flatten(1) if stacks.ndim == 3 else scaled.permute(0, 3, 1, 2).contiguous()
