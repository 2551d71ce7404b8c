"""How long the everyday things take, on a small run and a large one. About 2 minutes.

python -m benchmarks.everyday
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.commands import train
from common import settings
from common.storage import Folder
from deploy.run import checkpoints

RUNS = {
    "small": "--preset state --frames 6e5",
    # The Nature CNN, with 250,000 pictures in replay.
    "large": "--network.kind nature-cnn --env.size 84 --env.stack 4 --env.crop 0,404,0,288 "
    "--replay.capacity 250000 --replay.ratio 0.05 --learner.prefetch 4 --evaluator.share 0 "
    "--frames 5e5",
}


def python(*arguments: object) -> tuple[float, str]:
    """Seconds in a new process, imports included, and what it printed."""
    started = time.perf_counter()
    output = subprocess.check_output([sys.executable, *map(str, arguments)], text=True)
    return time.perf_counter() - started, output


def flapx(*arguments: object) -> tuple[float, str]:
    return python("-m", "deploy.cli", *arguments)


def checkpoint_seconds(run: Path) -> float:
    folder = Folder.at(run)
    saved = checkpoints.load(folder, "newest")
    writer = checkpoints.CheckpointWriter(
        folder, settings.build(settings.read_file(run / "config.toml")), start=99
    )
    started = time.perf_counter()
    writer.save("periodic", saved.seconds, saved.counts, saved.learner, saved.history.encode())
    return time.perf_counter() - started


def resume_seconds(run: Path, frames: int) -> float:
    """From the command to the first game step, through Ray."""
    launched = time.time()
    return train(run, "--resume", "--frames", frames + 20_000).first_step_at - launched


def evaluation_speed(run: Path, *flags: str) -> str:
    seconds, output = flapx("evaluate", run, "--json", "--seconds", 3, *flags)
    report = json.loads(output)
    tries = (report["pipes"] + report["deaths"]) / report["seconds"]
    return f"{seconds - report['seconds']:.1f} s to start, then {tries:,.0f} pipes or deaths/s"


def main() -> None:
    print(f"--help: {python('-m', 'deploy.local', '--help')[0]:.2f} s")
    for name, flags in RUNS.items():
        with tempfile.TemporaryDirectory() as temporary:
            run = Path(temporary)
            frames = train(run, "--serial", *flags.split()).frames
            load = f"from actors.agent import load_agent; load_agent({temporary!r})"
            size = sum(file.stat().st_size for file in run.rglob("*")) / 1e6
            print(f"{name}, {size:.0f} MB")
            print(f"  load_agent: {python('-c', load)[0]:.2f} s")
            print(f"  evaluate: {evaluation_speed(run)}")
            print(f"  evaluate --simulator: {evaluation_speed(run, '--simulator')}")
            print(f"  resume: {resume_seconds(run, frames):.1f} s")
            print(f"  checkpoint: {checkpoint_seconds(run):.3f} s", flush=True)


if __name__ == "__main__":
    main()
