"""Trains flapx as its users do, and scores its checkpoints afterwards."""

import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from multiprocessing import get_context
from typing import Any

import numpy as np

from actors.agent import load_agent
from actors.envs.flappy.rules import every_look
from benchmarks.commands import as_flags, train
from benchmarks.race.curves import FINAL_SEED, fly
from benchmarks.screens.scores import mean_reward, score_towards
from common import checkpoint
from common.storage import Folder
from deploy.monitoring.status import Status
from deploy.run.history import HISTORY, History
from deploy.runtime.process import use_threads

PIPES_PER_LOOK, REAL_PIPES_PER_LOOK = 50_000, 60


def run(
    settings: dict[str, Any], goal: float | None = None, every: float = 60, *flags: str
) -> dict[str, Any]:
    """With a goal, it scores a checkpoint of `every` so many seconds, and the best agent."""
    with tempfile.TemporaryDirectory() as run_dir, _pool() as pool:
        saving = {"checkpoint.seconds": every, "checkpoint.keep": 1000, "replay.save": False}
        launched = time.time()
        result = work_done(train(run_dir, *as_flags(settings | saving), *flags), launched)
        result |= steady_rates(Folder.at(run_dir))
        if goal is not None:
            folders = checkpoint.committed(Folder.at(run_dir), checkpoint.RESUMABLE)[::-1]
            paths = [run_dir, *(folder.path for folder in folders)]
            best, *scores = pool.map(_score, paths, repeat(goal))
            seconds = [round(checkpoint.Checkpoint(each).manifest.seconds, 1) for each in folders]
            result |= {"best": best, "curve": [*zip(seconds, scores, strict=True)]}
        return result


def run_whole_games(settings: dict[str, Any]) -> dict[str, Any]:
    """Scores only the agent that `load_agent` gives."""
    with tempfile.TemporaryDirectory() as run_dir:
        launched = time.time()
        result = work_done(train(run_dir, *as_flags(settings)), launched)
        use_threads(1)
        agent = load_agent(run_dir)
        return result | {"best": mean_reward(agent.config, agent.network)}


def run_in_every_look(settings: dict[str, Any]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as run_dir, _pool() as pool:
        launched = time.time()
        result = work_done(train(run_dir, *as_flags(settings)), launched)
        looks = range(len(every_look(load_agent(run_dir).config.env)))
        return result | {"looks": dict(pool.map(_fly_look, repeat(run_dir), looks))}


def work_done(status: Status, launched: float) -> dict[str, Any]:
    stages = {
        role: round(stage.waiting_seconds / (stage.waiting_seconds + stage.busy_seconds), 3)
        for role, stage in status.stages.items()
        if stage.busy_seconds
    }
    counts = status.model_dump(include={"seconds", "decisions", "samples", "actors_wanted"})
    if "best" in status.skills:
        counts["evaluator"] = str(status.skills["best"])
    return counts | {"startup": round(status.first_step_at - launched, 1), "waiting": stages}


def steady_rates(run: Folder) -> dict[str, int]:
    """Over the second half of the run, when every actor has started and replay has filled."""
    rows = History(run.read(HISTORY))["progress"].rows
    first_half = rows[rows["seconds"] <= rows[-1]["seconds"] / 2]
    middle = first_half[-1] if len(first_half) else np.zeros((), rows.dtype)
    seconds = rows[-1]["seconds"] - middle["seconds"]
    rates = {name: (rows[-1][name] - middle[name]) / seconds for name in ("decisions", "updates")}
    return {f"{name}/s": round(rate) for name, rate in rates.items()}


def arrival(result: dict[str, Any], goal: float) -> float | None:
    """Returns the seconds of training until the first snapshot that reached the goal."""
    return next((seconds for seconds, score in result["curve"] if score >= goal), None)


def _pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(os.process_cpu_count(), get_context("spawn"), use_threads, (1,))


def _score(path: str, goal: float) -> float:
    agent = load_agent(path)
    return round(score_towards(goal, agent.config, agent.network), 1)


def _fly_look(run_dir: str, number: int) -> tuple[str, dict[str, Any]]:
    agent = load_agent(run_dir)
    look = every_look(agent.config.env)[number]
    config = agent.config.model_copy(update={"env": look})
    flights = {
        backend: fly(config, agent.network, pipes, backend, FINAL_SEED + 100 * number).stored()
        for backend, pipes in (("simulator", PIPES_PER_LOOK), ("real", REAL_PIPES_PER_LOOK))
    }
    return f"{look.background} {look.bird_color} {look.pipe_color}", flights
