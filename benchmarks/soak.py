"""A pixel run in which a random worker is killed about once a minute. Is its memory flat?

    python -m benchmarks.soak [MINUTES]

Memory is the proportional set size of all the run's processes, Ray's included. A killed worker
gives its memory back, so samples count once all run again and replay is full. Each sample is
saved as it comes. The point is one unbroken run, so this benchmark starts over and does not resume.
"""

import json
import os
import random
import signal
import statistics
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.results import RESULTS
from common import settings
from deploy.runtime.base import ROLES
from tests.e2e.harness import LiveRun, all_running, workers

SAMPLE_SECONDS, SETTLE_SECONDS = 5, 15
FULL = 0.95 * settings.from_preset().replay.capacity


def memory(run: LiveRun) -> dict[str, int]:
    sizes: Counter[str] = Counter()
    for process in run.family.processes():
        with suppress(psutil.NoSuchProcess):
            sizes[process.name().partition(".")[0]] += process.memory_full_info().pss
    return sizes


def main(minutes: float) -> int:
    rng, kills, totals = random.Random(0), Counter(), []
    RESULTS.mkdir(exist_ok=True)
    with (
        tempfile.TemporaryDirectory() as temporary,
        LiveRun(Path(temporary, "run"), "--actors", 2, "--minutes", minutes) as run,
        (RESULTS / "soak.jsonl").open("w", buffering=1) as samples,
    ):
        status, killed_at, next_kill = run.learning(), 0.0, 60.0
        while status["seconds_left"] > 2 * SAMPLE_SECONDS:
            now = status["seconds"]
            settled = all_running(status) and now - killed_at > SETTLE_SECONDS
            if settled and status["replay_transitions"] > FULL:
                sizes = memory(run)
                totals.append(sum(sizes.values()))
                print(
                    json.dumps({"seconds": now, "updates": status["updates"]} | sizes), file=samples
                )
            if settled and now >= next_kill and status["seconds_left"] > 30:
                role = rng.choice(ROLES)
                os.kill(rng.choice(workers(status, role))["pid"], signal.SIGKILL)
                kills[role] += 1
                killed_at, next_kill = now, now + rng.uniform(30, 90)
            time.sleep(SAMPLE_SECONDS)
            status = run.until(bool)
        final = run.wait()
        disk = {
            part.name: sum(file.stat().st_size for file in [part, *part.rglob("*")]) / 1e6
            for part in run.directory.iterdir()
        }

    size = len(totals) // 6
    sixths = [statistics.median(totals[part * size : (part + 1) * size]) for part in range(6)]
    spread = max(sixths) / min(sixths) - 1
    restarts = {role: stage["restarts"] for role, stage in final["stages"].items()}
    print(f"kills: {dict(kills)}; restarts: {restarts}")
    print(f"{final['updates']:,} updates; best (pipes, deaths): {final['best_skill']}")
    print("median GB in each sixth of the run:", *(f"{total / 1e9:.3f}" for total in sixths))
    print(f"spread of those: {spread:.1%}; of single samples: {max(totals) / min(totals) - 1:.1%}")
    print("MB on disk:", {name: round(size, 1) for name, size in disk.items() if size > 0.1})
    return int(spread > 0.05 or Counter(restarts) != kills)


if __name__ == "__main__":
    sys.exit(main(float(sys.argv[1]) if len(sys.argv) > 1 else 30))
