"""Serves many actors and one learner at once, and makes each wait until the rate limiter allows it.

A waiting caller is parked on the event loop, so it neither polls nor holds up others.
"""

import asyncio

from common.messages import Ack, Chunk, InsertReply, InsertRequest, SampleReply, SampleRequest
from replay.server import ReplayServer


class ReplayService:
    def __init__(self, server: ReplayServer, most_spare_credits: int) -> None:
        self._server = server
        self._most_spare_credits = most_spare_credits
        self._insert_queue = asyncio.Lock()  # first come, first served
        self._waiting_actors: dict[int, asyncio.Future[Ack]] = {}
        self._replay_changed = asyncio.Condition()

    async def exchange_chunk(self, request: InsertRequest) -> InsertReply:
        """Inserts the chunk and grants credits. The reply has no weights."""
        if request.chunk is not None:
            await self.insert(request.chunk)
        credits = int(request.waits and (await self.request_credit(request.actor)).accepted)
        has_turn = all(request.actor < other for other in self._waiting_actors)
        if has_turn and not self._insert_queue.locked():
            credits += self._server.grant_credits(request.actor, request.credits_wanted - credits)
        return InsertReply(True, credits, self._server.counts.decisions, None)

    async def request_credit(self, actor: int) -> Ack:
        if earlier := self._waiting_actors.get(actor):  # its process has since been replaced
            earlier.set_result(Ack(False, self._server.counts.decisions))
        answer = self._waiting_actors[actor] = asyncio.get_running_loop().create_future()
        self._grant_credits()
        return await answer

    async def insert(self, chunk: Chunk) -> Ack:
        if self._server.credits.spare and not self._server.can_insert(chunk):
            self._server.credits.spare -= 1  # this chunk was collected too early
        async with self._insert_queue, self._replay_changed:
            await self._replay_changed.wait_for(lambda: self._server.can_insert(chunk))
            self._replay_changed.notify_all()
            ack = self._server.insert(chunk)
        self._grant_credits()
        return ack

    async def sample(self, request: SampleRequest) -> SampleReply:
        credits = self._server.credits
        if (
            self._waiting_actors
            and credits.spare < self._most_spare_credits
            and not self._server.can_sample()
        ):
            credits.spare += 1  # the learner is starved while an actor is idle
            self._grant_credits()
        async with self._replay_changed:
            await self._replay_changed.wait_for(lambda: self._server.has_news_for(request))
            self._replay_changed.notify_all()
            reply = self._server.sample(request)
        self._grant_credits()
        return reply

    def expire_credits(self) -> None:
        """Call this about twice a second, so that a slow or dead actor holds up no other."""
        self._server.credits.age()
        self._grant_credits()

    def _grant_credits(self) -> None:
        """Serves the lowest actor index first, so that surplus actors stay idle.

        If all shared the credits, episodes would advance slowly and with ever staler weights.
        """
        while self._waiting_actors and not self._insert_queue.locked():
            actor = min(self._waiting_actors)
            if not (ack := self._server.request_credit(actor)).accepted:
                return
            self._waiting_actors.pop(actor).set_result(ack)
