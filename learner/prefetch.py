"""Fetches and prepares the next delivery while the learner works on this one."""

from concurrent.futures import Executor

from common.messages import Delivery, Feedback, Request
from common.protocols import Replay
from learner.supply import Supply
from learner.update import Batch


class Prefetcher:
    """Keeps exactly one call in flight, so memory is flat however slow the learner is."""

    def __init__(self, replay: Replay, supply: Supply, executor: Executor) -> None:
        self._replay = replay
        self._supply = supply
        self._executor = executor
        self._frames_seen = 0
        self._feedback: Feedback | None = None
        self.incarnation: int | None = None
        """Of the replay server that the last delivery came from."""
        self._call = executor.submit(self._fetch, Request(None, 0))

    @property
    def ready(self) -> bool:
        """From then until `take`, nothing runs in the background."""
        return self._call.done()

    def take(self) -> tuple[Delivery, list[Batch]]:
        delivery, batches = self._call.result()
        if batches is None:
            batches = self._supply.batches(delivery)
        if delivery.incarnation != self.incarnation:  # a new server numbers things anew
            self.incarnation, self._frames_seen, self._feedback = delivery.incarnation, 0, None
        if delivery.blocks:
            self._frames_seen = delivery.blocks[-1].end
        request = Request(self.incarnation, self._frames_seen, self._feedback)
        self._call, self._feedback = self._executor.submit(self._fetch, request), None
        return delivery, batches

    def give(self, feedback: Feedback) -> None:
        """It travels with the next request."""
        self._feedback = feedback

    def _fetch(self, request: Request) -> tuple[Delivery, list[Batch] | None]:
        delivery = self._replay.sample(request)
        return delivery, self._supply.batches(delivery) if self._supply.works_ahead else None
