import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from common.scaling import FrameStatistics, InputScaler
from common.spec import Part, Spec

PARTS = Part(("a",), "grid", (5, 5, 2), (5, 5, 2)), Part(("b",), "values", (3,), (3,))
SPEC = Spec((55,), "float64", (0.5, 0.5), parts=PARTS, masked=True)


@given(seed=st.integers(0, 99), pieces=st.integers(1, 30), offset=st.sampled_from([0, 1e9]))
def test_running_statistics_equal_plain_ones(seed, pieces, offset):
    frames = np.random.default_rng(seed).normal(offset + np.arange(55) % 2, 3, (40, 55))
    statistics = FrameStatistics(SPEC)
    for piece in np.array_split(frames, pieces):
        statistics.add(piece)
    features = [frames[:, 0:50:2], frames[:, 1:50:2], *frames[:, 50:53].T]
    assert statistics.mean == pytest.approx([each.mean() for each in features], abs=1e-5)
    variances = statistics.squares / statistics.count
    assert variances == pytest.approx([each.var() for each in features], rel=1e-5)
    assert statistics.high.tolist() == [each.max() for each in features]


def test_constant_rare_and_far_values_all_come_out_small():
    frames = np.full((1000, 55), 7.0)
    frames[0, 51], frames[::2, 52] = 8, 1e12
    (statistics := FrameStatistics(SPEC)).add(frames)
    statistics.write_to([scaler := InputScaler(SPEC)])
    grid, values = scaler(torch.tensor(frames[:2, :, None]))
    assert grid.shape == (2, 5, 5, 2) and not grid.any()
    assert values[..., 0].numpy() == pytest.approx(np.array([[0, 4, 1], [0, 0, -1]]), abs=0.01)
