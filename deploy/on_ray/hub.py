"""The replay server's Ray actor, which is also the board for weights.

A caller that must wait is parked on the event loop, so it neither polls nor holds up others.
"""

import asyncio
import time

import ray

from common.config import MOST_ACTORS, Config
from common.messages import Chunk, Counts, Delivery, Receipt, Request, Weights, WeightsId
from common.spec import Spec
from deploy.hosting.heap import HeapTrimmer
from deploy.on_ray.pulse import Pulse
from deploy.runtime import REPLAY, Heartbeat
from replay.server import ReplayServer
from replay.snapshots import Page


class Hub:
    def __init__(
        self, config: Config, spec: Spec, incarnation: int, counts: Counts, cores: int | None
    ) -> None:
        """Takes the cores if all workers share one machine, where more turns would gain nothing."""
        self._most_spare_turns = 2 * (MOST_ACTORS if cores is None else cores - 2)
        self._server = ReplayServer(config, spec, incarnation, counts)
        self._insert_queue = asyncio.Lock()  # first come, first served
        self._askers: dict[int, asyncio.Future[Receipt]] = {}
        self._replay_changed = asyncio.Condition()
        self._weights_changed = asyncio.Condition()
        self._weights_id: WeightsId | None = None
        self._weights: list[ray.ObjectRef] = []
        self._heap = HeapTrimmer()
        self._polled = time.monotonic(), time.process_time()

    async def ask_turn(self, actor: int) -> Receipt:
        if earlier := self._askers.get(actor):  # of a process that has been replaced
            earlier.set_result(Receipt(False, self._server.counts.decisions))
        answer = self._askers[actor] = asyncio.get_running_loop().create_future()
        self._give_turns()
        return await answer

    async def insert(self, chunk: Chunk) -> Receipt:
        if self._server.turns.spare and not self._server.can_insert(chunk):
            self._server.turns.spare -= 1  # it was played too early
        async with self._insert_queue, self._replay_changed:
            await self._replay_changed.wait_for(lambda: self._server.can_insert(chunk))
            self._replay_changed.notify_all()
            receipt = self._server.insert(chunk)
        self._give_turns()
        return receipt

    async def sample(self, request: Request) -> Delivery:
        turns = self._server.turns
        if self._askers and turns.spare < self._most_spare_turns and not self._server.can_sample():
            turns.spare += 1  # the learner must wait while an actor is idle
            self._give_turns()
        async with self._replay_changed:
            await self._replay_changed.wait_for(lambda: self._server.has_news_for(request))
            self._replay_changed.notify_all()
            delivery = self._server.sample(request)
        self._give_turns()
        return delivery

    async def publish(self, weights: Weights) -> None:
        async with self._weights_changed:
            # Stored once, and owned here, so that no reader costs the learner anything.
            self._weights_id, self._weights = weights.id, [ray.put(weights)]
            self._weights_changed.notify_all()

    async def fetch(self, known: WeightsId | None, wait: bool) -> list[ray.ObjectRef]:
        def has_news() -> bool:
            return self._weights_id not in (None, known)

        async with self._weights_changed:
            await self._weights_changed.wait_for(lambda: has_news() or not wait)
            return self._weights if has_news() else []

    async def export(self, first_frame: int) -> Page | None:
        return self._server.export(first_frame)

    async def restore(self, page: bytes) -> bool:
        return self._server.restore(page)

    async def poll(self) -> Pulse:
        self._heap.trim_if_due()
        self._server.turns.age()
        self._give_turns()
        (wall, cpu), self._polled = self._polled, (time.monotonic(), time.process_time())
        elapsed = self._polled[0] - wall
        busy = min(elapsed, self._polled[1] - cpu)  # CPU time, since Ray's own work counts too
        return Pulse.here(Heartbeat(REPLAY, busy, elapsed - busy, self._server.report()))

    def _give_turns(self) -> None:
        """Lowest number first, so that actors that the learner cannot use stay idle.

        If all took turns, every game would crawl, and be played by ever older weights.
        """
        while self._askers and not self._insert_queue.locked():
            actor = min(self._askers)
            if not (receipt := self._server.ask_turn(actor)).accepted:
                return
            self._askers.pop(actor).set_result(receipt)
