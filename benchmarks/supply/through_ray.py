"""What one replay server takes in and gives out, each measured apart."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np
import torch

from actors.envs import env_spec
from benchmarks.supply.recording import UNLIMITED, on_repeat, pixel_config, recorded_chunks
from benchmarks.supply.server import PinnedServer
from common.messages import InsertRequest, PriorityUpdate, SampleRequest, WeightsId
from learner.batches import BatchSource

SECONDS, FEEDERS = 5.0, 4
KNOWN = WeightsId(0, 0)  # An actor with no weights would wait for some.


def _rate(server: PinnedServer, *workers: Callable[[], int]) -> tuple[float, float]:
    """Items a second, and the server's microseconds for each."""
    started, cpu = time.perf_counter(), server.cpu_seconds

    def repeat(work: Callable[[], int]) -> int:
        done = 0
        while time.perf_counter() - started < SECONDS:
            done += work()
        return done

    with ThreadPoolExecutor(len(workers)) as pool:
        done = sum(pool.map(repeat, workers))
    return done / (time.perf_counter() - started), 1e6 * (server.cpu_seconds - cpu) / done


def measure(picture: str) -> dict[str, tuple[float, float]]:
    torch.set_num_threads(1)
    config, rng = pixel_config(picture, UNLIMITED), np.random.default_rng(0)
    chunks, server = recorded_chunks(config), PinnedServer(config)
    proxy, request = server.proxy, SampleRequest(0, 0)

    def feeder(actor: int) -> Callable[[], int]:
        stream = on_repeat(chunks, actor)

        def feed() -> int:
            proxy.exchange(InsertRequest(actor, chunk := next(stream), 1, True, KNOWN))
            return len(chunk.transitions)

        return feed

    def take_samples() -> int:
        """All that the host of a GPU learner has to do: the GPU gathers the stacks."""
        nonlocal request
        reply = proxy.sample(request)
        seen = reply.blocks[-1].end if reply.blocks else request.frames_seen
        keys = reply.samples.keys if reply.samples else np.empty(0, int)
        request = SampleRequest(0, seen, PriorityUpdate(keys, rng.random(keys.shape, np.float32)))
        return keys.size

    def take_batches() -> int:
        shape = len(source.take().batches), config.learner.batch_size
        if shape[0]:
            source.update_priorities(rng.random(shape, np.float32))
        return shape[0] * shape[1]

    def next_q(stacks: torch.Tensor) -> torch.Tensor:
        return torch.empty(len(stacks), 2)

    with server.polled(), ThreadPoolExecutor(1) as background:
        filling = config.replay.capacity // len(chunks[-1].transitions) + 1
        for chunk in islice(on_repeat(chunks, FEEDERS), filling):
            proxy.exchange(InsertRequest(FEEDERS, chunk, 0, False, KNOWN))
        results = {"transitions": _rate(server, *map(feeder, range(FEEDERS)))}
        while not take_samples():  # the frames come first
            pass
        results["samples"] = _rate(server, take_samples)
        source = BatchSource(config, env_spec(config), proxy, background, next_q)
        source.start()
        while not take_batches():
            pass
        results["batches"] = _rate(server, take_batches)
        background.shutdown()
    return results
