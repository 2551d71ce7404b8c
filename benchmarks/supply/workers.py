"""What a real actor can play on one core, and what a learner's host can unpack."""

import time

from actors.actor import Actor
from actors.envs import make_games
from actors.envs.observations import game_spec
from benchmarks.supply.recording import UNLIMITED, pixel_config, recorded_chunks
from common.messages import Counts, Weights, WeightsId
from common.networks import QNetwork
from deploy.hosting.serial import Board, Inline
from deploy.hosting.workers import use_threads
from replay.server import ReplayServer

SECONDS = 3.0


def measure(picture: str, network: str) -> dict[str, float]:
    use_threads(1)
    config = pixel_config(picture, UNLIMITED, {"network.kind": network})
    spec, board = game_spec(config), Board()
    board.publish(Weights(WeightsId(0, 0), 0, QNetwork(config, spec).export_arrays()))
    games = make_games(config.env, range(config.actor.games))
    replay = ReplayServer(config, spec, 0, Counts())
    actor = Actor(config, spec, games, 0, 0, 0, replay, board, Inline())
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
        "weights MB": round(sum(a.nbytes for a in board.fetch(None).arrays.values()) / 1e6, 2),
    }
