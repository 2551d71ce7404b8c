"""What flapx does on a GPU, in under 9 minutes: the CUDA tests, then short forms of the long runs.

    python -m benchmarks.gpu [--tiny] [--results FOLDER] [--breakout-minutes M] [ROW ...]

Each row is saved as it ends, so a second try resumes. --tiny runs a few seconds of each on the CPU
and without Ray, which shows only that the benchmark works.
"""

import argparse
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

import torch

from benchmarks import learner
from benchmarks.results import RESULTS, remembered
from benchmarks.screens import ours
from benchmarks.screens.scores import atari

Result = dict[str, Any]
SEED = 301  # The presets were tuned on other seeds.
BUSY_SHARE = "nvidia-smi --id=0 --query-gpu=utilization.gpu --format=csv,noheader,nounits --loop=1"
BREAKOUT_MINUTES = 0.75
NO_EVALUATOR = {"evaluator.share": 0}  # checkpoints are scored, so its last round would only delay
# The learner has little to do, so that only the actors limit the run.
ACTORS_ALONE = atari("Pong") | NO_EVALUATOR | {"replay.ratio": 0.25, "minutes": 0.2}
TINY = {
    "frames": 600,
    "actor.games": 2,
    "actor.chunk_decisions": 8,
    "evaluator.share": 0,
    "env.frame_limit": 200,
    "replay.capacity": 2000,
    "replay.min_size": 32,
    "replay.ratio": 1,
    "learner.device": "cpu",
    "learner.batch_size": 16,
    "learner.prefetch": 1,
    "learner.record": False,
}


def rows(tiny: bool, breakout_minutes: float = BREAKOUT_MINUTES) -> dict[str, Callable[[], Result]]:
    def sized(settings: dict[str, Any]) -> dict[str, Any]:
        tiny_form = {name: value for name, value in settings.items() if name != "minutes"} | TINY
        return (tiny_form if tiny else settings) | {"seed": SEED}

    def run(settings: dict[str, Any], goal: float | None = None, every: float = 60) -> Result:
        result = ours.run(sized(settings), goal, every, *["--serial"] * tiny)
        return result | ({"goal": goal, "arrival": ours.arrival(result, goal)} if goal else {})

    def alone() -> Result:
        config = learner.fitted(sized(learner.WORK))
        return {"samples/s": round(learner.samples_per_second_alone(config, 0.5 if tiny else 5))}

    return {
        "tests": partial(cuda_tests, tiny),
        "learner-alone": alone,
        # This row is also the Nature CNN's speed end to end.
        "screen": partial(run, {"preset": "screen", "minutes": 0.55} | NO_EVALUATOR, 1000, 10),
        "pong": partial(run, atari("Pong") | {"minutes": 0.9} | NO_EVALUATOR, 18, 10),
        "breakout": partial(run, atari("Breakout") | {"minutes": breakout_minutes}),
        "1-actor": partial(run, ACTORS_ALONE | {"actors": 1}),
        "12-actors": partial(run, ACTORS_ALONE | {"actors": 2 if tiny else 12}),
    }


def cuda_tests(tiny: bool) -> Result:
    command = [sys.executable, "-m", "pytest", "-q", "tests/learner", "-k", "cuda or gpu"]
    done = subprocess.run(command + ["--collect-only"] * tiny, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return {"tests": done.stdout.splitlines()[-1]}


def with_busy_share(measure: Callable[[], Result]) -> Result:
    """Adds the GPU's mean busy share, from the first second of work to the last."""
    with subprocess.Popen(BUSY_SHARE.split(), stdout=subprocess.PIPE, text=True) as watcher:
        try:
            result = measure()
        finally:
            watcher.terminate()
        percents = [int(line) for line in watcher.stdout if line.strip().isdigit()]
    working = [second for second, percent in enumerate(percents) if percent] or [0]
    return result | {"GPU busy": f"{mean(percents[working[0] : working[-1] + 1] or [0]):.0f}%"}


def summary(result: Result) -> str:
    shown = dict(result)
    if seconds := shown.pop("seconds", None):
        shown["samples/s, start included,"] = round(shown.pop("samples") / seconds)
        shares = shown["waiting"].items()
        shown["waiting"] = " ".join(f"{role} {share:.0%}" for role, share in shares)
    return "; ".join(f"{name} {value}" for name, value in shown.items())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--tiny", action="store_true")
    parser.add_argument("--results", type=Path, default=RESULTS, metavar="FOLDER")
    parser.add_argument("--breakout-minutes", type=float, default=BREAKOUT_MINUTES, metavar="M")
    parser.add_argument("rows", nargs="*", choices=rows(False), metavar="ROW")
    arguments = parser.parse_args()
    if not (arguments.tiny or torch.cuda.is_available()):
        parser.error("there is no GPU that torch can use; --tiny runs without one")

    form, rates = "tiny" if arguments.tiny else "gpu", {}
    for name, measure in rows(arguments.tiny, arguments.breakout_minutes).items():
        if name in (arguments.rows or [name]):
            watched = measure if arguments.tiny else partial(with_busy_share, measure)
            result = remembered(f"{form}-{name}", watched, arguments.results)
            print(f"{name}: {summary(result)}", flush=True)
            if "actor" in name:
                rates[name] = result["decisions/s"] / result["actors_wanted"]
    if len(rates) == 2:
        print(f"share of linear: {rates['12-actors'] / rates['1-actor']:.0%}")


if __name__ == "__main__":
    main()
