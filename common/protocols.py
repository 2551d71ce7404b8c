"""How workers see each other. In one process these are plain objects; on Ray, proxies.

A call may block for a while, so workers make it through an `Executor` and carry on.
"""

from typing import Protocol

from common.messages import Chunk, Delivery, Receipt, Request, Weights, WeightsId


class Replay(Protocol):
    def ask_turn(self, actor: int) -> Receipt:
        """Whether a chunk is wanted, asked before playing it so that none goes stale waiting."""

    def insert(self, chunk: Chunk) -> Receipt: ...

    def sample(self, request: Request) -> Delivery: ...


class WeightBoard(Protocol):
    def publish(self, weights: Weights) -> None: ...

    def fetch(self, known: WeightsId | None, wait: bool = False) -> Weights | None:
        """The latest weights, unless they are the known ones; then it may `wait` for the next."""


class Worker(Protocol):
    def step(self) -> bool:
        """Does a little work without blocking. False if it must wait for a call to return."""

    def report(self) -> object:
        """What has happened since the last report."""
