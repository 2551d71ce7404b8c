"""Scales a network's input: by the spec's fixed numbers, or by the values seen in training.

Replay holds raw frames. For the second way the learner keeps statistics, and writes a centre and a
scale into the network's buffers. So they reach actors, checkpoints and exports with the weights.
"""

import numpy as np
import torch
from torch import Tensor, nn

from common.compiling import cached_jit
from common.spec import Spec

LIMIT = 10.0  # A value far outside all that was seen must not swamp the network.
INHERITED_FRAMES = 100_000
STATISTICS = ("count", "mean", "squares", "low", "high")


def as_floats(pixels: Tensor) -> Tensor:
    """Casts directly to the next layer's type; both bf16 and fp32 hold any byte exactly."""
    autocast = torch.is_autocast_enabled(pixels.device.type)
    return pixels.to(torch.bfloat16 if autocast else torch.float32)


class Standardize(nn.Module):
    """Centres and scales stacks of frames, and flattens them."""

    center: Tensor
    scale: Tensor

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.register_buffer("center", torch.tensor(spec.center).unsqueeze(-1))
        self.register_buffer("scale", torch.tensor(spec.scale).unsqueeze(-1))

    def forward(self, stacks: Tensor) -> Tensor:
        if stacks.dtype == torch.uint8:
            return as_floats(stacks.flatten(1)).mul_(self.scale.view(()))
        return ((stacks - self.center) * self.scale).flatten(1)


def feature_counts(spec: Spec) -> list[int]:
    """Each channel of a grid is one feature, and so is each other value."""
    values = spec.value_slice
    return [*(grid.shape[2] for grid in spec.grids), values.stop - values.start]


class InputScaler(nn.Module):
    """Splits stacks of flat frames into grids and values, and scales them."""

    center: Tensor
    scale: Tensor

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self._spec, features = spec, sum(feature_counts(spec))
        dtype = torch.float64 if spec.dtype == "float64" else torch.float32
        # A feature that has never varied has the scale 0, so the network ignores it until it does.
        for name in ("center", "scale"):
            self.register_buffer(name, torch.zeros(features, 1, dtype=dtype))

    def forward(self, stacks: Tensor) -> list[Tensor]:
        """Returns each grid as (batch, height, width, channels x stack), and then the values."""
        scaled, start, first = [], 0, 0
        for grid in self._spec.grids:
            (height, width, channels), stack = grid.shape, stacks.shape[-1]
            # Whole rows vectorise. Broadcasting over a few channels would be several times slower.
            rows = stacks[:, start : start + grid.size].unflatten(1, (height, -1)).flatten(2)
            center, scale = (
                each[first : first + channels].expand(width, -1, stack).flatten()
                for each in (self.center, self.scale)
            )
            scaled.append(_scale(rows, center, scale).unflatten(2, (width, -1)))
            start, first = start + grid.size, first + channels
        if first < len(self.center):
            values = stacks[:, self._spec.value_slice]
            scaled.append(_scale(values, self.center[first:], self.scale[first:]))
        return scaled


def _scale(values: Tensor, center: Tensor, scale: Tensor) -> Tensor:
    floats = values.to(center.dtype, copy=True)
    return floats.sub_(center).mul_(scale).clamp_(-LIMIT, LIMIT).float()


class FrameStatistics:
    """The running mean, variance and range of each feature, over all the frames added."""

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        features = sum(feature_counts(spec))
        self.count, self.mean, self.squares = np.zeros((3, features))
        self.low, self.high = np.full(features, np.inf), np.full(features, -np.inf)

    def add(self, frames: np.ndarray) -> None:
        columns, start = [], 0
        for grid in self._spec.grids:
            columns.append(
                frames[:, start : start + grid.size].reshape(len(frames), -1, grid.shape[2])
            )
            start += grid.size
        columns.append(frames[:, np.newaxis, self._spec.value_slice])
        start = 0
        for cells in columns:
            features = slice(start, start := start + cells.shape[2])
            state = self.count, self.mean, self.squares, self.low, self.high
            _accumulate(cells, *(each[features] for each in state))

    def write_to(self, scalers: list[InputScaler]) -> None:
        # A rare feature has a tiny deviation, so its range keeps it from being blown up.
        deviation = np.sqrt(self.squares / np.maximum(self.count, 1))
        spread = np.maximum(deviation, (self.high - self.low) / 4)
        scale = np.divide(1, spread, out=np.zeros_like(spread), where=self.high - self.low > 1e-30)
        for scaler in scalers:
            for buffer, values in ((scaler.center, self.mean), (scaler.scale, scale)):
                buffer.copy_(torch.from_numpy(values).to(buffer.dtype).unsqueeze(1))

    def start_from(self, scaler: InputScaler) -> None:
        """Takes on statistics that give this scaling, for weights that were trained with it."""
        center, scale = (
            each[:, 0].double().cpu().numpy() for each in (scaler.center, scaler.scale)
        )
        known = scale > 0
        center, deviation = center[known], 1 / scale[known]
        self.count[known], self.mean[known] = INHERITED_FRAMES, center
        self.squares[known] = INHERITED_FRAMES * deviation**2
        self.low[known], self.high[known] = center - deviation, center + deviation

    def state_dict(self) -> dict[str, Tensor]:
        return {name: torch.tensor(getattr(self, name)) for name in STATISTICS}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        for name in STATISTICS:
            getattr(self, name)[:] = state[name].numpy()


@cached_jit(allocates=True)
def _accumulate(
    cells: np.ndarray,
    count: np.ndarray,
    mean: np.ndarray,
    squares: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
) -> None:
    """Takes cells of shape (frames, positions, features). Sums are of differences from the mean,
    so that values far from zero keep their precision."""
    frames, positions, features = cells.shape
    if not frames:
        return
    sums, new_squares = np.zeros(features), np.zeros(features)
    for feature in range(features):
        if not count[feature]:
            mean[feature] = cells[0, 0, feature]
    for frame in range(frames):
        for position in range(positions):
            for feature in range(features):
                value = np.float64(cells[frame, position, feature])
                sums[feature] += value - mean[feature]
                new_squares[feature] += (value - mean[feature]) ** 2
                low[feature], high[feature] = min(low[feature], value), max(high[feature], value)
    count += frames * positions
    mean += sums / count
    squares += np.maximum(new_squares - sums**2 / count, 0)
