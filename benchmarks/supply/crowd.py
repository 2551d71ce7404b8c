"""The real server and learner, with hundreds of actors that sleep instead of playing."""

import threading
import time
from dataclasses import replace
from math import ceil
from statistics import median
from typing import Any

import psutil
import ray

from actors.envs import env_spec
from benchmarks.supply.recording import on_repeat, pixel_config, recorded_chunks
from benchmarks.supply.server import PinnedServer
from common.messages import Chunk, InsertRequest, Weights
from deploy.runtime.executors import CallExecutor
from deploy.runtime.process import flush_denormals, lower_priority, use_threads
from deploy.runtime.ray.actors import ReplayProxy
from learner.loop import Learner

PROCESSES, SETTLING_SECONDS = 5, 15


@ray.remote(num_cpus=0)
class FakeActors:
    """Each of its actors is a thread that makes a real actor's calls."""

    def __init__(self, proxy: ReplayProxy, chunks: list[Chunk], actors: range, play: float) -> None:
        lower_priority()
        self._queued: set[int] = set()
        self._active: set[int] = set()
        for actor in actors:
            arguments = proxy, chunks, actor, play
            threading.Thread(target=self._act, args=arguments, daemon=True).start()

    def _act(self, proxy: ReplayProxy, chunks: list[Chunk], actor: int, play: float) -> None:
        stream, chunk, known = on_repeat(chunks, actor), None, None
        while True:
            reply = proxy.exchange(InsertRequest(actor, chunk, 1, True, known))
            self._queued.discard(actor)
            known = reply.weights.id if reply.weights else known
            time.sleep(play)
            transitions = (chunk := next(stream)).transitions.copy()
            transitions["version"] = known.version
            chunk = replace(chunk, transitions=transitions)
            self._queued.add(actor)
            self._active.add(actor)

    def census(self) -> tuple[int, set[int], int]:
        active, self._active = self._active, set()
        return len(self._queued), active, psutil.Process().memory_info().rss


class TimedWeightStore:
    def __init__(self, proxy: ReplayProxy) -> None:
        self._proxy = proxy
        self.cpu_seconds: list[float] = []

    def publish(self, weights: Weights) -> None:
        started = time.thread_time()
        self._proxy.publish(weights)
        self.cpu_seconds.append(time.thread_time() - started)


def measure(actors: int, play_seconds: float) -> dict[str, Any]:
    """Where there are two figures, they are the highest of each half of the time."""
    use_threads(1)
    flush_denormals(True)
    config = pixel_config("64x16x2", {"actor.games": 64, "replay.capacity": 100_000})
    chunks, server, calls = recorded_chunks(config, 20_000), PinnedServer(config), CallExecutor()
    groups = [
        FakeActors.remote(server.proxy, chunks, range(first, actors, PROCESSES), play_seconds)
        for first in range(PROCESSES)
    ]
    ray.get([group.census.remote() for group in groups])
    weight_store: Any = TimedWeightStore(server.proxy)
    learner = Learner(config, env_spec(config), 0, server.proxy, weight_store, calls)
    rows, active, seconds = [], set(), 30 + int(9 * play_seconds)
    with server.polled():
        for _ in range(SETTLING_SECONDS + seconds):
            updates, published, started = (
                learner.updates,
                len(weight_store.cpu_seconds),
                time.monotonic(),
            )
            while (elapsed := time.monotonic() - started) < 1:
                calls.returned.clear()
                learner.step() or calls.returned.wait(0.05)
            queued, played, memory = zip(*ray.get([t.census.remote() for t in groups]), strict=True)
            rows.append(
                {
                    "server MB": server.process.memory_info().rss / 1e6,
                    "actors MB": sum(memory) / 1e6,
                    "learner MB": psutil.Process().memory_info().rss / 1e6,
                    "calls waiting": sum(queued),
                    "weight lag": learner.updates - (server.report.newest_version or 0),
                    "updates/s": (learner.updates - updates) / elapsed,
                    "published": published,
                }
            )
            active = active.union(*played) if len(rows) > SETTLING_SECONDS else active
        flush_denormals(False)
        while not learner._source.ready:  # a call to a server that is gone would never end
            time.sleep(0.05)
        calls.shutdown()
        for group in groups:
            ray.kill(group)
    rows = rows[SETTLING_SECONDS:]
    halves = rows[: seconds // 2], rows[seconds // 2 :]
    names = list(rows[0])[:-2]
    return {name: [ceil(max(row[name] for row in half)) for half in halves] for name in names} | {
        "actors that played": len(active),
        "updates/s": round(median(row["updates/s"] for row in rows)),
        "learner's ms to publish": round(
            1e3 * median(weight_store.cpu_seconds[rows[0]["published"] :]), 2
        ),
    }
