"""Runs flapx as its users do, and scores its checkpoints afterwards."""

import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from actors.agent import load_agent
from actors.envs.flappy.scoring import PipesPerDeath
from benchmarks.commands import as_flags, train
from benchmarks.race.curves import Point, final_flight, fly, score_snapshot
from benchmarks.race.entries import Entry
from benchmarks.race.update_alone import updates_per_second_alone
from common import checkpoint
from common.storage import Folder
from deploy.runtime.process import use_threads

REAL_PIPES = {"pixels": 1000, "state5": 30_000}  # each about half a minute of the real game


def run(entry: Entry, seed: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as run_dir:
        settings = entry.settings | {"seed": seed, "minutes": entry.seconds / 60}
        if entry.goal is None:
            settings |= {"checkpoint.seconds": entry.seconds / 6.5, "checkpoint.keep": 100}
        else:
            settings |= {"checkpoint.growth": 0.2, "checkpoint.keep": 100}
        launched = time.time()
        status = train(run_dir, *as_flags(settings))
        learner = status.stages["learner"]
        result = {
            "startup": status.first_step_at - launched,
            "waiting": learner.waiting_seconds / (learner.waiting_seconds + learner.busy_seconds),
            "alone": updates_per_second_alone(load_agent(run_dir).source),
        }
        return result | _score(entry, Path(run_dir), status.first_step_at)


def _score(entry: Entry, run_dir: Path, first_step_at: float) -> dict[str, Any]:
    folders = checkpoint.committed(Folder.at(run_dir), checkpoint.RESUMABLE)[::-1]
    manifests = [checkpoint.Checkpoint(folder).manifest for folder in folders]
    # A checkpoint's weights are a little older than its file, so this errs against us. The last
    # is written only after the evaluator's last round.
    times = [manifest.saved_at - first_step_at for manifest in manifests[:-1]]
    if entry.goal is None:
        return {
            "points": [Point(t, m.updates, 0, 0) for t, m in zip(times, manifests, strict=False)]
        }
    times.append(manifests[-1].seconds)
    with ProcessPoolExecutor(2, get_context("spawn"), use_threads, (1,)) as pool:
        final = pool.submit(_fly_best, run_dir, entry.seconds, "simulator")
        real = pool.submit(_fly_best, run_dir, entry.seconds, "real")
        points = pool.map(_score_checkpoint, [folder.path for folder in folders], times)
        skills = {"final": final.result().stored(), "real": real.result().stored()}
        return {"points": list(points)} | skills


def _score_checkpoint(path: str, seconds: float) -> Point:
    agent = load_agent(path)
    return score_snapshot(agent.config, agent.network, seconds, agent.source.manifest.updates)


def _fly_best(run_dir: Path, seconds: float, backend: str) -> PipesPerDeath:
    agent = load_agent(run_dir)
    if backend == "simulator":
        return final_flight(agent.config, agent.network, seconds)
    pipes = REAL_PIPES[agent.config.env.observation] * min(1, seconds / 180)
    return fly(agent.config, agent.network, int(pipes), "real")
