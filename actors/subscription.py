"""Keeps the newest weights at hand, fetching them in the background."""

from concurrent.futures import Executor

from common.messages import Weights
from common.protocols import WeightBoard


class Subscription:
    def __init__(self, board: WeightBoard, executor: Executor) -> None:
        self._board = board
        self._executor = executor
        self._latest: Weights | None = None
        self._call = executor.submit(board.fetch, None, wait=True)

    def latest(self) -> Weights | None:
        """None until the learner has published."""
        if self._call.done():
            self._latest = self._call.result() or self._latest
            known = self._latest.id if self._latest else None
            self._call = self._executor.submit(self._board.fetch, known, wait=True)
        return self._latest
