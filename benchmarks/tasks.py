"""What the default settings reach beyond the race. About 70 minutes.

    make tasks [ARGS="Taxi lidar"]

Each trains through `python -m deploy.local`, and is scored by `flapx evaluate`.
"""

import argparse
import json
import tempfile
from functools import partial
from typing import Any, NamedTuple

from benchmarks.commands import flapx, train
from benchmarks.results import remembered

THREE_SEEDS = 201, 202, 203  # The presets were tuned on other seeds.
MINATAR = "--env.id benchmarks.minatar:MinAtar/"


class Task(NamedTuple):
    flags: str
    minutes: float
    seeds: tuple[int, ...] = (1,)
    scorings: tuple[str, ...] = ("--episodes 100",)


TASKS = {
    "CartPole": Task("--env.id CartPole-v1", 2, THREE_SEEDS),
    "Acrobot": Task("--env.id Acrobot-v1", 3, THREE_SEEDS),
    "MountainCar": Task("--env.id MountainCar-v0", 2, THREE_SEEDS),
    "FrozenLake": Task("--env.id FrozenLake-v1", 1, THREE_SEEDS, scorings=("--episodes 1000",)),
    "Taxi": Task("--env.id Taxi-v4", 1, THREE_SEEDS, scorings=("--episodes 1000",)),
    "LunarLander": Task("--env.id LunarLander-v3", 3, THREE_SEEDS),
    "Breakout": Task(f"{MINATAR}Breakout-v1", 2),
    "Asterix": Task(f"{MINATAR}Asterix-v1", 5),
    "SpaceInvaders": Task(f"{MINATAR}SpaceInvaders-v1", 2),
    "Freeway": Task(f"{MINATAR}Freeway-v1", 2, scorings=("--episodes 20",)),
    "Seaquest": Task(f"{MINATAR}Seaquest-v1", 10),
    "Catch": Task("--env.id examples.extensions:Catch-v0", 0.25),
    "lidar": Task(
        "--preset lidar",
        10,
        scorings=("--simulator --episodes 64 --max-pipes 2000", "--episodes 4 --max-pipes 100"),
    ),
}
SHOWN = ("game", "episodes", "mean_reward", "pipes", "deaths")


def measure(task: Task, seed: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as run:
        status = train(run, "--seed", seed, "--minutes", task.minutes, *task.flags.split())
        outputs = [flapx("evaluate", run, "--json", *each.split())[1] for each in task.scorings]
    return {
        "updates": status.updates,
        "frames": status.frames,
        "scores": [*map(json.loads, outputs)],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", choices=TASKS)
    for name in parser.parse_args().tasks or TASKS:
        for seed in TASKS[name].seeds:
            result = remembered(f"tasks-{name}-{seed}", partial(measure, TASKS[name], seed))
            scores = [{key: each[key] for key in SHOWN if key in each} for each in result["scores"]]
            work = f"{result['frames']:,} frames, {result['updates']:,} updates"
            print(f"{name}, seed {seed}: {work},", *scores, flush=True)


if __name__ == "__main__":
    main()
