"""What a real actor can play on one core, and what a learner's host can unpack."""

import time

from actors.actor import Actor
from actors.envs import env_spec, task_for
from benchmarks.supply.recording import UNLIMITED, pixel_config, recorded_chunks
from common.messages import Counts, Weights, WeightsId
from common.networks import QNetwork
from deploy.runtime.executors import InlineExecutor
from deploy.runtime.process import use_threads
from deploy.runtime.serial import LocalReplayWriter, LocalWeightStore
from replay.server import ReplayServer

SECONDS = 3.0


def measure(picture: str, network: str) -> dict[str, float]:
    use_threads(1)
    config = pixel_config(picture, UNLIMITED, {"network.kind": network})
    spec, weight_store = env_spec(config), LocalWeightStore()
    weight_store.publish(Weights(WeightsId(0, 0), 0, QNetwork(config, spec).export_arrays()))
    games = task_for(config.env).make_envs(range(config.actor.games))
    replay = ReplayServer(config, spec, 0, Counts())
    actor = Actor(
        config, spec, games, 0, 0, 0, LocalReplayWriter(replay, weight_store), InlineExecutor()
    )
    while not replay.counts.decisions:
        actor.step()
    actor.report()
    started = time.perf_counter()
    while (elapsed := time.perf_counter() - started) < SECONDS:
        actor.step()

    blocks = [chunk.frames for chunk in recorded_chunks(config)]
    started = time.perf_counter()
    frames = sum(len(block.unpack(spec)) for block in blocks)
    return {
        "frames unpacked/s": round(frames / (time.perf_counter() - started)),
        "decisions/s": round(actor.report().decisions / elapsed),
        "packed bytes": round(sum(len(block.data) for block in blocks) / frames),
        "weights MB": round(
            sum(a.nbytes for a in weight_store.fetch(None).arrays.values()) / 1e6, 2
        ),
    }
