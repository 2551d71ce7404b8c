"""Runs the tutorial's presets to full length, and times one against a plain loop. About 2 hours.

    python -m benchmarks.tutorial [REGEX]

The runs are kept in benchmarks/results/tutorial, and a second try continues them.
"""

import json
import re
import sys
import tempfile
from functools import partial
from typing import Any

from benchmarks.commands import flapx, python, train
from benchmarks.plain_dqn import LAST_EPISODES
from benchmarks.results import RESULTS, remembered
from deploy.run.history import HISTORY, History

# The flags, and the seeds.
RUNS = {
    "pixels": ("--preset tutorial-pixels", [1]),
    "state12": ("--preset tutorial-state", [1, 2]),
    "state5": ("--preset tutorial-state --env.observation state5", [1, 2]),
    "state12-tap": ("--preset tutorial-state --env.action_rule tap", [1]),
}
GREEDY_EPISODES = 300
TIMED_FRAMES = 1_000_000  # a fifth of a run, whose pace is even


def learn(name: str, flags: str, seed: int) -> dict[str, Any]:
    run = RESULTS / "tutorial" / name
    resume = ["--resume"] * (run / "checkpoints").exists()
    status = train(run, *flags.split(), "--seed", seed, "--serial", "--learner.threads", 1, *resume)
    episodes = History((run / HISTORY).read_bytes())["episodes"]
    last = episodes.rows[-LAST_EPISODES // episodes.stride :]
    final = max((run / "checkpoints").glob("*-final"))
    greedy = json.loads(flapx("evaluate", final, "--episodes", GREEDY_EPISODES, "--json")[1])
    return {
        "updates": status.updates,
        "episodes": status.episodes,
        "reward": last["reward"].mean(),
        "pipes": last["score"].mean(),
        "greedy_reward": greedy["mean_reward"],
        "greedy_pipes": greedy["pipes_per_death"],
    }


def time_plain_loop() -> dict[str, Any]:
    seconds, printed = python("-m", "benchmarks.plain_dqn", 1, TIMED_FRAMES)
    return {"seconds": seconds} | json.loads(printed.splitlines()[-1])


def time_flapx(*flags: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as run:
        work = "--preset=tutorial-state", "--seed=1", f"--frames={TIMED_FRAMES}"
        seconds, _ = flapx("train", *work, "--run-dir", run, *flags)
        status = json.loads(flapx("status", run, "--json")[1])
    return {"seconds": seconds, "updates": status["updates"], "episodes": status["episodes"]}


def main() -> None:
    measures = {
        "time-plain": time_plain_loop,
        "time-serial": partial(time_flapx, "--serial"),
        "time-ray": time_flapx,
    }
    for kind, (flags, seeds) in RUNS.items():
        measures |= {f"{kind}-{s}": partial(learn, f"{kind}-{s}", flags, s) for s in seeds}
    for name, measure in measures.items():
        if re.search(sys.argv[1] if len(sys.argv) > 1 else "", name):
            result = remembered(f"tutorial-{name}", measure)
            print(name, *(f"{key} {round(value, 2):,}" for key, value in result.items()), sep="  ")


if __name__ == "__main__":
    main()
