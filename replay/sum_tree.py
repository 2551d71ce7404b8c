"""A sum tree, for drawing slots in proportion to their priorities."""

import numpy as np

from common.compiling import cached_jit

FANOUT = 8  # a node's children fill one cache line


class SumTree:
    def __init__(self, size: int) -> None:
        leaves = FANOUT
        while leaves < size:
            leaves *= FANOUT
        # The children of node i are the FANOUT nodes from FANOUT * (i + 1); the root is implicit.
        self._first_leaf = (leaves - FANOUT) // (FANOUT - 1)
        self._nodes = np.zeros(self._first_leaf + size + -size % FANOUT)
        self.priorities = self._nodes[self._first_leaf :][:size]
        """A view of the leaves. Change it only through `set`."""
        # These calls load the compiled code up front, so that the first actors do not wait.
        self.set(np.empty(0, np.int64), np.empty(0))
        self.find(np.empty(0))

    @property
    def total(self) -> float:
        return float(self._nodes[:FANOUT].sum())

    def set(self, slots: np.ndarray, priorities: np.ndarray) -> None:
        if not (np.isfinite(priorities) & (priorities >= 0)).all():
            raise ValueError("priorities must be finite and not negative")
        _set(self._nodes, slots + self._first_leaf, priorities.astype(np.float64))

    def find(self, fractions: np.ndarray) -> np.ndarray:
        """Returns the slots at these fractions of a positive total, never one of priority 0."""
        found = np.full(len(fractions), -1)
        _find(self._nodes, self._first_leaf, fractions * self.total, found)
        return found - self._first_leaf


@cached_jit()
def _set(nodes: np.ndarray, leaves: np.ndarray, priorities: np.ndarray) -> None:
    for index in range(len(leaves)):
        nodes[leaves[index]] = priorities[index]
    # Sums are recomputed from the children level by level, since adding differences would drift.
    while len(leaves) and leaves[0] >= FANOUT:
        previous = -1
        for index in range(len(leaves)):
            parent = leaves[index] = leaves[index] // FANOUT - 1
            if parent != previous:
                total = 0.0
                for child in range(FANOUT):
                    total += nodes[FANOUT * (parent + 1) + child]
                nodes[parent], previous = total, parent


@cached_jit()
def _find(nodes: np.ndarray, first_leaf: int, targets: np.ndarray, found: np.ndarray) -> None:
    # All draws descend together, so that their cache misses overlap.
    while len(found) and found[0] < first_leaf:
        for draw in range(len(targets)):
            first, before, chosen, skipped = FANOUT * (found[draw] + 1), 0.0, 0, 0.0
            for child in range(first, first + FANOUT):
                # If rounding leaves the target past every child, the last nonzero one wins.
                if (nodes[child] > 0) & (before <= targets[draw]):
                    chosen, skipped = child, before
                before += nodes[child]
            found[draw] = chosen
            targets[draw] -= skipped
