"""Scales one pixel run from 1 to 24 to 2 actors. About 3 minutes, and 10 GB of memory.

python -m benchmarks.scaling
"""

import sys
import tempfile
import time
from pathlib import Path

from tests.e2e.harness import LiveRun, flapx, workers

STEADY_SECONDS = 20


def main() -> int:
    with (
        tempfile.TemporaryDirectory() as temporary,
        LiveRun(Path(temporary, "run"), "--actors", 1) as run,
    ):
        run.learning()
        for actors in (1, 24, 2):
            asked = time.monotonic()
            flapx("scale", run.directory, actors)
            first = run.until(lambda s, n=actors: s["actors"] == len(workers(s, "actor")) == n, 300)
            took = time.monotonic() - asked
            time.sleep(STEADY_SECONDS)
            last = run.learning()
            updates, samples, decisions, seconds = (
                last[key] - first[key] for key in ("updates", "samples", "decisions", "seconds")
            )
            print(
                f"{actors:2} actors after {took:.0f} s: {updates / seconds:,.0f} updates/s, "
                f"{samples / decisions:.2f} samples per decision, weight lag {last['weight_lag']}"
            )
        run.process.terminate()
        final = run.wait()
        restarts = sum(stage["restarts"] for stage in final["stages"].values())
        warnings = run.output.count("warning")
        print(f"restarts: {restarts}, warnings: {warnings}")
        return int(restarts or warnings)


if __name__ == "__main__":
    sys.exit(main())
