"""Runs a peer in a process of its own, so that its start-up counts and no state is left over."""

import importlib
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

from benchmarks.race.entries import Entry
from benchmarks.race.stopwatch import Stopwatch


def run(entry: Entry, seed: int) -> dict[str, Any]:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_train, entry, seed).result()


def _train(entry: Entry, seed: int) -> dict[str, Any]:
    config = entry.config(seed)
    stopwatch = Stopwatch(config, entry.seconds, entry.goal)
    peer = importlib.import_module(f"benchmarks.race.{entry.runner}")
    peer.train(config, entry.options, stopwatch)
    return {"startup": stopwatch.startup, "points": stopwatch.points}
