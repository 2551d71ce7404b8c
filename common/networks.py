"""The Q-networks: a torso that suits the observation, and a head on top of it."""

from functools import partial
from math import ceil, prod
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from common import plugins
from common.config import BAND_ROWS, Config
from common.errors import InputError, last_line
from common.heads import HEADS
from common.own_layers import MakeTorso, check_head, checked_torso
from common.scaling import InputScaler, Standardize, as_floats, feature_counts
from common.spec import MASKED, Spec

LARGEST_BOARD_SIDE, LARGEST_MAP_SIDE = 24, 12


class QNetwork(nn.Module):
    """Maps frame stacks to the head's outputs for each action."""

    def __init__(self, config: Config, spec: Spec, device: str = "cpu") -> None:
        super().__init__()
        self.bf16 = wants_bf16(config.learner.precision, device)
        make_torso = plugins.choose(TORSOS, config.network.kind, "network.kind")
        make_head = plugins.choose(HEADS, config.learner.loss, "learner.loss")
        # A ready-made module may flatten with `view`, which needs the usual order in memory.
        order = torch.preserve_format if isinstance(make_torso, nn.Module) else torch.channels_last
        if plugins.is_own(config.network.kind):
            make_torso = partial(checked_torso, config.network.kind, make_torso)
        self.has_own_layers = bool(config.own_code.keys() - {"learner.target"})
        self._mask_size = spec.masked * spec.actions
        self.torso: nn.Module
        if config.env.scale_by == "seen":
            self.torso = ScaledTorso(spec, config.env.stack, config.network.width, make_torso)
            features = self.torso.features
        else:
            self.torso, features = make_torso(spec, config.env.stack, config.network.width)
        self.head = make_head(features, spec.actions, config.network.dueling)
        self.to(device, memory_format=order)  # type: ignore[call-overload]
        self.eval()  # Only the update's own pass has dropout, or feeds batch normalisation.
        if plugins.is_own(config.learner.loss):
            check_head(config.learner.loss, self.head, features, spec.actions, device)

    def forward(self, stacks: Tensor) -> Tensor:
        # A captured update must cast the weights itself, and not find them in autocast's cache.
        with torch.autocast(stacks.device.type, torch.bfloat16, self.bf16, cache_enabled=False):
            features = self.torso(stacks)
        return self.head(features)

    def q_values(self, stacks: Tensor) -> Tensor:
        return self.masked(self.head.q_values(self(stacks)), stacks)

    def preferences(self, stacks: Tensor) -> Tensor:
        return self.masked(self.head.preferences(self(stacks)), stacks)

    def returns(self, stacks: Tensor) -> Tensor:
        return self.masked(self.head.returns(self(stacks)), stacks)

    def masked(self, values: Tensor, stacks: Tensor) -> Tensor:
        if not self._mask_size:
            return values
        allowed = stacks[:, -self._mask_size :, -1] > 0
        return torch.where(allowed if values.ndim == 2 else allowed.unsqueeze(2), values, MASKED)

    @torch.inference_mode()
    def predict(self, stacks: np.ndarray) -> np.ndarray:
        """Computes `q_values` from and to numpy arrays. The network must be on the CPU."""
        return self.q_values(torch.from_numpy(stacks)).numpy()

    def load_state_dict(self, *args: Any, **options: Any) -> Any:
        try:
            return super().load_state_dict(*args, **options)
        except RuntimeError as error:
            raise InputError(
                "the saved weights do not fit the network that network.* and env.* describe: "
                + last_line(error).strip()[:200]
            ) from error

    def export_arrays(self) -> dict[str, np.ndarray]:
        return {name: value.cpu().numpy().copy("K") for name, value in self.state_dict().items()}

    def import_arrays(self, arrays: dict[str, np.ndarray]) -> None:
        """Copies the arrays, which may be read-only, into a network on the CPU."""
        for name, value in self.state_dict().items():
            np.copyto(value.numpy(), arrays[name])


class ScaledTorso(nn.Module):
    """Scales a flat frame by what has been seen. Each grid gets a torso, and so do the values."""

    def __init__(self, spec: Spec, stack: int, width: int, make_torso: MakeTorso) -> None:
        super().__init__()
        self.scaler = InputScaler(spec)

        def spec_of(*shape: int) -> Spec:
            return Spec(shape, "float32", spec.random_policy)

        made = [make_torso(spec_of(*g.shape[:2]), g.shape[2] * stack, width) for g in spec.grids]
        if values := feature_counts(spec)[-1]:
            made.append((mlp if made else make_torso)(spec_of(values), stack, width))
        self.branches = nn.ModuleList(torso for torso, _ in made)
        self.features = sum(features for _, features in made)
        self.joint: nn.Module = nn.Identity()
        if len(made) > 1:  # The best action can depend on two parts together.
            self.joint = nn.Sequential(nn.Linear(self.features, width), nn.ReLU(inplace=True))
            self.features = width

    def forward(self, stacks: Tensor) -> Tensor:
        parts = self.scaler(stacks)
        features = [branch(part) for branch, part in zip(self.branches, parts, strict=True)]
        return self.joint(torch.cat(features, 1)) if len(features) > 1 else features[0]


def wants_bf16(precision: str, device: str) -> bool:
    """Without instructions for it, bf16 is emulated and far slower than fp32."""
    if precision != "auto":
        return precision == "bf16"
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device == "cpu" and torch.cpu._is_avx512_bf16_supported()


class PixelConv(nn.Conv2d):
    """A first convolution, which takes bytes with time last and scales them to 0 to 1."""

    def forward(self, stacks: Tensor) -> Tensor:
        # Scaling the few weights gives the same result as scaling the many pixels.
        pixels = as_floats(stacks).permute(0, 3, 1, 2)
        return nn.functional.conv2d(pixels, self.weight / 255, self.bias, self.stride)


class FlattenMaps(nn.Module):
    """Flattens feature maps in the order that they lie in memory, which needs no copy."""

    def forward(self, maps: Tensor) -> Tensor:
        return maps.permute(0, 2, 3, 1).flatten(1)


class BandConv(nn.Linear):
    """A convolution whose kernel is a band of whole rows, slid down the picture.

    A band is contiguous in memory, so this is a plain matrix product.
    """

    def forward(self, stacks: Tensor) -> Tensor:
        bands = as_floats(stacks).flatten(1).unflatten(1, (-1, self.in_features))
        # Small sprites make a faint picture, so bytes are scaled to 0 to 4 instead of 0 to 1.
        return nn.functional.linear(bands, self.weight / 64, self.bias).flatten(1)


def _convolutions(spec: Spec, stack: int, *layers: tuple[int, int, int]) -> tuple[nn.Module, int]:
    """Takes (channels, kernel, stride) of each layer; also returns the number of features."""
    modules: list[nn.Module] = []
    inputs, sides = stack, spec.shape
    for channels, kernel, stride in layers:
        kind = nn.Conv2d if modules else PixelConv
        modules += [kind(inputs, channels, kernel, stride), nn.ReLU(inplace=True)]
        inputs, sides = channels, tuple((side - kernel) // stride + 1 for side in sides)
    return nn.Sequential(*modules, FlattenMaps()), inputs * prod(sides)


def nature_cnn(spec: Spec, stack: int, width: int) -> tuple[nn.Module, int]:
    convolutions, features = _convolutions(spec, stack, (32, 8, 4), (64, 4, 2), (64, 3, 1))
    return nn.Sequential(convolutions, nn.Linear(features, 512), nn.ReLU()), 512


def small_cnn(spec: Spec, stack: int, width: int) -> tuple[nn.Module, int]:
    convolutions, features = _convolutions(spec, stack, (16, 4, 4), (32, 3, 2))
    dense = [nn.Linear(features, width), nn.LayerNorm(width), nn.ReLU()]
    return nn.Sequential(convolutions, *dense), width


def band_cnn(spec: Spec, stack: int, width: int) -> tuple[nn.Module, int]:
    (rows, columns), channels = spec.shape, 16
    return nn.Sequential(
        BandConv(BAND_ROWS * columns * stack, channels),
        nn.ReLU(),
        nn.Linear(rows // BAND_ROWS * channels, width),
        nn.LayerNorm(width),
        nn.ReLU(),
        nn.Linear(width, width),
        nn.ReLU(inplace=True),
    ), width


class ChannelsFirst(nn.Module):
    def forward(self, grids: Tensor) -> Tensor:
        return grids.permute(0, 3, 1, 2)


def grid_cnn(spec: Spec, channels: int, width: int) -> tuple[nn.Module, int]:
    """For a grid of any size. A board is read cell by cell, and a picture in patches of 4 x 4."""
    layers: list[nn.Module] = [ChannelsFirst()]
    rows, columns = spec.shape
    if max(rows, columns) <= LARGEST_BOARD_SIDE:
        layers += [nn.Conv2d(channels, 16, 3), nn.ReLU(inplace=True)]
        rows, columns, channels = rows - 2, columns - 2, 16
    else:
        # The padding lets the last patches reach the picture's edges.
        padding = -rows % 4, -columns % 4
        layers += [nn.Conv2d(channels, 16, 4, 4, padding), nn.ReLU(inplace=True)]
        rows, columns, channels = (rows + 2 * padding[0]) // 4, (columns + 2 * padding[1]) // 4, 16
        while max(rows, columns) > LARGEST_MAP_SIDE:
            layers += [nn.Conv2d(channels, 32, 3, 2, 1), nn.ReLU(inplace=True)]
            rows, columns, channels = ceil(rows / 2), ceil(columns / 2), 32
    dense = [nn.Linear(rows * columns * channels, width), nn.LayerNorm(width), nn.ReLU()]
    return nn.Sequential(*layers, FlattenMaps(), *dense), width


def mlp(spec: Spec, stack: int, width: int) -> tuple[nn.Module, int]:
    first = nn.Linear(prod(spec.shape) * stack, width)
    layers = [first, nn.ReLU(inplace=True), nn.Linear(width, width), nn.ReLU(inplace=True)]
    return nn.Sequential(Standardize(spec), *layers), width


TORSOS: dict[str, MakeTorso] = {
    "nature-cnn": nature_cnn,
    "small-cnn": small_cnn,
    "band-cnn": band_cnn,
    "grid-cnn": grid_cnn,
    "mlp": mlp,
}
