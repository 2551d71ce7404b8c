"""What the presets reach beyond the race: from lidar, and in other environments. About 16 minutes.

    python -m benchmarks.tasks [NAME ...]

Each trains through `python -m deploy.local` on seed 1, and is scored by `flapx evaluate`.
"""

import json
import sys
import tempfile
from functools import partial
from typing import Any

from benchmarks.commands import flapx, train
from benchmarks.results import remembered

# The flags for training, and for each scoring.
TASKS = {
    "cartpole": ("--env.id CartPole-v1 --minutes 0.5", [""]),
    "acrobot": ("--env.id Acrobot-v1 --minutes 1.5", [""]),
    "catch": ("--env.id examples.extensions:Catch-v0 --minutes 0.25", [""]),
    "lidar": (
        "--preset lidar",
        ["--simulator --episodes 64 --max-pipes 2000", "--episodes 4 --max-pipes 100"],
    ),
}
SHOWN = ("game", "episodes", "mean_reward", "pipes", "deaths")


def measure(flags: str, scorings: list[str]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as run:
        status = train(run, "--seed", 1, *flags.split())
        scores = [json.loads(flapx("evaluate", run, "--json", *s.split())[1]) for s in scorings]
    return {"updates": status.updates, "frames": status.frames, "scores": scores}


def main() -> None:
    for name in sys.argv[1:] or TASKS:
        result = remembered(f"tasks-{name}", partial(measure, *TASKS[name]))
        scores = [{key: score[key] for key in SHOWN if key in score} for score in result["scores"]]
        print(f"{name}: {result['frames']:,} frames, {result['updates']:,} updates,", *scores)


if __name__ == "__main__":
    main()
