"""Flow control among many callers, on a plain event loop."""

import asyncio
from dataclasses import replace
from itertools import count

import pytest

from common.messages import Counts, InsertRequest, SampleRequest
from replay.server import ReplayServer
from replay.service import ReplayService
from tests.helpers import TINY, make_config, train, wire


@pytest.fixture(scope="module")
def system():
    """Also keeps one chunk that a real actor has sent."""
    system = wire(make_config(**TINY, learner__n_step=1))
    insert = system.replay.insert
    system.replay.insert = lambda chunk: vars(system).setdefault("chunk", chunk) and insert(chunk)
    return train(system, 2)


class Callers:
    def __init__(self, system, most_spare_credits=0):
        self.server = ReplayServer(system.config, system.spec, 1, Counts())
        self.service = ReplayService(self.server, most_spare_credits)
        self._chunks = (replace(system.chunk, incarnation=number) for number in count())

    def insert(self):
        return asyncio.create_task(self.service.insert(next(self._chunks)))

    def sample(self):
        return asyncio.create_task(self.service.sample(SampleRequest(1, 0)))

    def ask(self, actor):
        return asyncio.create_task(self.service.request_credit(actor))

    async def until_one_waits(self, call):
        for _ in range(1000):
            if not await done(task := call()):
                return task
        raise AssertionError("nothing ever had to wait")


async def done(task):
    for _ in range(10):
        await asyncio.sleep(0)
    return task.done()


def test_the_learner_waits_until_replay_has_filled(system):
    async def scenario(callers):
        sampling = callers.sample()
        while len(callers.server.store) < system.config.replay.min_size:
            assert not await done(sampling)
            await callers.insert()
        assert await done(sampling) and sampling.result().samples is not None

    asyncio.run(scenario(Callers(system)))


def test_inserts_wait_for_the_learner_and_go_in_in_their_order(system):
    async def scenario(callers):
        first, second = await callers.until_one_waits(callers.insert), callers.insert()
        while not await done(first):
            assert not second.done()
            await callers.sample()
        assert first.result().accepted and not await done(second)

    asyncio.run(scenario(Callers(system)))


def test_the_lowest_numbered_actor_gets_the_next_credit(system):
    async def scenario(callers):
        while callers.server.can_insert(system.chunk):
            await callers.insert()
        asking = {actor: callers.ask(actor) for actor in (5, 2, 9)}
        while not await done(asking[2]):
            await callers.sample()
        assert asking[2].result().accepted and not (asking[5].done() or asking[9].done())

    asyncio.run(scenario(Callers(system)))


def test_the_credits_of_dead_actors_expire(system):
    async def scenario(callers):
        actors = count()
        waiting = await callers.until_one_waits(lambda: callers.ask(next(actors)))
        callers.service.expire_credits()
        assert not await done(waiting)
        callers.service.expire_credits()
        assert await done(waiting)

    asyncio.run(scenario(Callers(system)))


@pytest.mark.parametrize("most_spare_credits", [0, 1])
def test_an_idle_actor_gets_a_spare_credit_when_the_learner_waits(system, most_spare_credits):
    async def scenario(callers):
        actors = count()
        waiting = await callers.until_one_waits(lambda: callers.ask(next(actors)))
        assert not await done(callers.sample())
        assert await done(waiting) == bool(most_spare_credits)

    asyncio.run(scenario(Callers(system, most_spare_credits)))


def test_a_replaced_actor_s_request_is_refused_and_not_left_hanging(system):
    async def scenario(callers):
        while callers.server.can_insert(system.chunk):
            await callers.insert()
        assert not await done(old := callers.ask(3))
        assert not await done(callers.ask(3))
        assert not old.result().accepted

    asyncio.run(scenario(Callers(system)))


def test_one_call_inserts_a_chunk_and_waits_for_credits_only_if_the_actor_has_none(system):
    async def scenario(callers):
        def exchange(wanted):
            request = InsertRequest(0, next(callers._chunks), wanted, wanted == 2, None)
            return asyncio.create_task(callers.service.exchange_chunk(request))

        assert (await exchange(2)).credits == 2 and len(callers.server.store)
        while (await exchange(1)).credits:
            pass
        stored, waiting = len(callers.server.store), exchange(2)
        assert not await done(waiting) and len(callers.server.store) > stored
        while not await done(waiting):
            await callers.sample()
        assert waiting.result().credits

    asyncio.run(scenario(Callers(system)))
