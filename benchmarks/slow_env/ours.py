"""Runs flapx as its users do, on one machine or on two nodes, and scores its checkpoints."""

import tempfile
import time
from pathlib import Path

from actors.agent import load_agent
from benchmarks.slow_env import ENV_ID
from benchmarks.slow_env.delayed_link import ADDRESSES, delayed_hosts
from benchmarks.slow_env.goal import (
    MOST_SECONDS,
    SNAPSHOT_SECONDS,
    STEADY_SECONDS,
    Result,
    reaches_goal,
)
from tests.e2e.clusters import Cluster, Job
from tests.e2e.harness import ROOT, LiveRun, Watched, all_running, checkpoints, manifest, workers

FLAGS = ["--env.id", ENV_ID, "--checkpoint.seconds", SNAPSHOT_SECONDS, "--checkpoint.keep", 1000]
# Each actor waits for one step at a time, as a peer's worker does, and the learner keeps up.
ONE_STEP_AT_A_TIME = [
    *("--actor.isolation", "none", "--actor.games", 16),
    *("--actor.chunk-decisions", 32, "--replay.ratio", 4),
]
DELAY_SECONDS = 0.005


def run(actors: int | None, seed: int) -> Result:
    """Without a number of actors, the run has its default settings."""
    flags = [*FLAGS, "--seed", seed, *(["--actors", actors, *ONE_STEP_AT_A_TIME] if actors else [])]
    with tempfile.TemporaryDirectory() as temporary:
        launched = time.time()
        with LiveRun(Path(temporary, "run"), *flags) as live:
            return _watch(live, live.directory, launched, settle=0 if actors else 30)


def run_on_two_nodes(actors: int, seed: int) -> Result:
    """The actors have a node of their own, and each packet to or from it is delayed."""
    flags = [*FLAGS, "--seed", seed, "--actors", actors, *ONE_STEP_AT_A_TIME]
    # The far node offers no CPU, so that only actors can go there.
    flags += ["--cluster.actor-cpus", 0]
    with (
        delayed_hosts(DELAY_SECONDS) as (near, far),
        Cluster(1, ADDRESSES[0], near, PYTHONPATH=str(ROOT)) as cluster,
    ):
        node = cluster.add_node("--num-cpus", 0, "--node-ip-address", ADDRESSES[1], prefix=far)
        launched = time.time()
        job = Job(cluster, cluster.home / "run", *flags)
        result = _watch(job, job.run_dir, launched, settle=0)
        assert all(map(node.holds, workers(job.until(all_running), "actor")))
        job.stop()
        return result


def _watch(live: Watched, run_dir: Path, launched: float, settle: float) -> Result:
    live.until(lambda status: status["updates"] and all_running(status), MOST_SECONDS)
    first = live.until(lambda status: status["seconds"] >= settle)
    last = live.until(lambda status: status["seconds"] >= first["seconds"] + STEADY_SECONDS)
    return Result(
        steps_per_second=(last["frames"] - first["frames"]) / (last["seconds"] - first["seconds"]),
        startup=last["first_step_at"] - launched,
        arrival=_arrival(run_dir, launched),
    )


def _arrival(run_dir: Path, launched: float) -> float | None:
    scored = 0
    while time.time() - launched < MOST_SECONDS:
        for folder in checkpoints(run_dir, "periodic")[scored:]:
            network, scored = load_agent(folder).network, scored + 1
            if reaches_goal(lambda seen, n=network: n.predict(seen[..., None]).argmax(axis=1)):
                return manifest(folder)["saved_at"] - launched
        time.sleep(SNAPSHOT_SECONDS)
    return None
