import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from replay.sum_tree import SumTree

EDGES = np.array([0.0, 1e-300, 0.5, 1 - 2**-53, 1.0])


@given(size=st.integers(1, 700), seed=st.integers(0, 2**32))
def test_agrees_with_a_cumulative_sum(size, seed):
    rng = np.random.default_rng(seed)
    tree, plain = SumTree(size), np.zeros(size)
    for _ in range(5):
        slots = rng.integers(size, size=rng.integers(1, 2 * size + 1))  # with repeats
        priorities = rng.integers(0, 4, len(slots)).astype(float)
        tree.set(slots, priorities)
        plain[slots] = priorities
        assert tree.total == plain.sum()
        if plain.any():
            fractions = rng.random(50)
            expected = np.searchsorted(plain.cumsum(), fractions * plain.sum(), side="right")
            assert tree.find(fractions).tolist() == expected.tolist()


@pytest.mark.parametrize("size", [1, 7, 8, 9, 513, 100_003])
def test_edge_draws_hit_only_filled_slots_after_millions_of_updates(size):
    rng = np.random.default_rng(size)
    tree = SumTree(size)
    for _ in range(20):
        tree.set(rng.integers(size, size=100_000), 10 ** rng.uniform(-12, 12, 100_000))
    emptied = rng.permutation(size)[3:]
    tree.set(emptied, np.zeros(len(emptied)))
    filled = np.flatnonzero(tree.priorities)
    tree.set(filled, 10 ** rng.uniform(-12, -9, len(filled)))
    assert tree.total == pytest.approx(tree.priorities.sum(), rel=1e-12, abs=0)
    assert set(tree.find(np.concatenate([EDGES, rng.random(1000)]))) <= set(filled)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -1.0])
def test_refuses_priorities_that_would_poison_it(bad):
    tree = SumTree(4)
    with pytest.raises(ValueError, match="finite"):
        tree.set(np.array([0, 1]), np.array([1.0, bad]))
    assert tree.total == 0
