import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from common.stacking import FrameStack, gather_stacks


@settings(max_examples=30)
@given(
    depth=st.sampled_from([1, 3, 4]),
    shape=st.sampled_from([(), (5,), (37, 41)]),
    dtype=st.sampled_from(["uint8", "float32"]),
)
def test_gathering_equals_plain_indexing(depth, shape, dtype):
    rng = np.random.default_rng(0)
    frames, slots = (
        rng.integers(256, size=(9, *shape)).astype(dtype),
        rng.integers(9, size=(6, depth)),
    )
    expected = np.moveaxis(frames[slots], 1, -1)
    assert np.array_equal(gather_stacks(frames, slots), expected)


def test_a_stack_never_spans_a_reset():
    stack = FrameStack(np.array([1, 10]), depth=3)
    stack.push(np.array([2, 20]))
    assert stack.stacks().tolist() == [[1, 1, 2], [10, 10, 20]]
    stack.restart(np.array([1]), np.array([50]))
    stack.push(np.array([3, 60]))
    stack.push(np.array([4, 70]))
    assert stack.stacks().tolist() == [[2, 3, 4], [50, 60, 70]]
