"""Prioritised pixel replay in one process, against cpprb.

Both take plain frames in, give whole stacks out, and take new priorities back. So ours is timed
with the actor's compression and the learner's unpacking, and its memory counts the learner's ring.
"""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import count, cycle
from typing import Any

import numpy as np
import psutil
import torch

from actors.envs import env_spec
from actors.rollout import RolloutFragment
from benchmarks.supply.recording import UNLIMITED, pack, pixel_config, record
from common.config import Config
from common.messages import Counts, PriorityUpdate, SampleRequest
from deploy.runtime import process
from learner.batches import BatchBuilder
from replay.server import ReplayServer

SECONDS = 2.0


class Ours:
    def __init__(self, config: Config, plays: list[RolloutFragment]) -> None:
        self._plays = ((round_, *play) for round_ in count() for play in enumerate(plays))
        self._config = config

    def open(self) -> None:
        spec = env_spec(self._config)
        self._server = ReplayServer(self._config, spec, 0, Counts())
        self._supply = BatchBuilder(self._config, spec, lambda stacks: torch.empty(len(stacks), 2))
        self._request = SampleRequest(0, 0)

    def insert(self) -> int:
        incarnation, sequence, play = next(self._plays)
        self._server.insert(replace(pack(play, sequence), incarnation=incarnation))
        store = self._server.store
        for entry in store.entries_from(self._request.frames_seen):
            self._supply.take_frames(entry.block)
        self._request = SampleRequest(0, store.frames.stop)
        return len(play.transitions)

    def sample(self, rng: np.random.Generator) -> int:
        reply = self._server.sample(self._request)
        self._supply.batches(reply)
        keys = reply.samples.keys
        self._request = replace(
            self._request, priority_update=PriorityUpdate(keys, rng.random(keys.shape))
        )
        return keys.size


class Cpprb:
    """With both of its options to store a frame only once, which need whole episodes in order."""

    def __init__(self, config: Config, plays: list[RolloutFragment]) -> None:
        self._config = config
        self._episodes = cycle(list(_episodes(plays)))

    def open(self) -> None:
        from cpprb import PrioritizedReplayBuffer

        env = self._config.env
        fields = {"obs": {"shape": (*env.size, env.stack), "dtype": np.uint8}}
        fields |= {"act": {"dtype": np.int32}, "rew": {}, "done": {}}
        self._buffer = PrioritizedReplayBuffer(
            self._config.replay.capacity, fields, next_of="obs", stack_compress="obs"
        )

    def insert(self) -> int:
        episode = next(self._episodes)
        self._buffer.add(**episode)
        self._buffer.on_episode_end()
        return len(episode["act"])

    def sample(self, rng: np.random.Generator) -> int:
        size = self._config.samples_per_fetch
        self._buffer.update_priorities(self._buffer.sample(size)["indexes"], rng.random(size))
        return size


def _episodes(plays: list[RolloutFragment]) -> Iterator[dict[str, np.ndarray]]:
    frames = np.concatenate([play.frames for play in plays])
    by_first_frame, worker_start = defaultdict(list), {}
    for row in np.concatenate([play.transitions for play in plays]):
        newest = row["observation"][-1]
        worker_start[row["next_observation"][-1]] = origin = worker_start.get(newest, newest)
        by_first_frame[origin].append(row)
    for rows in map(np.array, by_first_frame.values()):
        numbers = np.concatenate([rows["observation"], rows["next_observation"][-1:]])
        stacks = np.ascontiguousarray(np.moveaxis(frames[numbers], 1, -1))
        scalars = {"act": rows["action"], "rew": rows["reward"], "done": rows["discount"] == 0}
        yield {
            "obs": stacks[:-1],
            "next_obs": stacks[1:],
            "priorities": np.ones(len(rows)),
        } | scalars


def _memory() -> int:
    process.trim()
    return psutil.Process().memory_info().rss


def _rate(work: Any) -> float:
    done, started = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - started) < SECONDS:
        done += work()
    return done / elapsed


def measure(who: str, picture: str, capacity: int, batches: int) -> dict[str, float]:
    """Call it in a new process, so that its memory is its own."""
    process.use_threads(1)  # as in the learner, and for cpprb too
    # One-step transitions, as cpprb's sharing of frames needs.
    common = UNLIMITED | {"learner.n_step": 1, "actor.games": 64, "actor.chunk_decisions": 32}
    config = pixel_config(
        picture, common, {"replay.capacity": capacity, "learner.prefetch": batches}
    )
    plays, rng = record(config, 60_000), np.random.default_rng(0)
    kind = {"flapx": Ours, "cpprb": Cpprb}[who]
    warm_up = kind(pixel_config(picture, common, {"replay.capacity": 10_000}), plays[:8])
    warm_up.open()  # loads the compiled code
    for _ in range(8):
        warm_up.insert()
    warm_up.sample(rng)

    replay = kind(config, plays)
    before, inserted = _memory(), 0
    replay.open()
    while inserted < 1.1 * capacity:
        inserted += replay.insert()
    rates = {"inserts": _rate(replay.insert), "samples": _rate(lambda: replay.sample(rng))}
    return rates | {"bytes": (_memory() - before) / capacity}
