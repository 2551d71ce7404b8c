"""How long the everyday things take, on a small run and a large one. About 5 minutes.

python -m benchmarks.everyday
"""

import json
import tempfile
import time
from pathlib import Path

from benchmarks.commands import flapx, python, train
from common import settings
from common.storage import Folder
from deploy.run import checkpoints
from tests.histories import make_run, steady_history

RUNS = {
    "small": "--preset state --frames 6e5",
    # The Nature CNN, with 250,000 pictures in replay.
    "large": "--network.kind nature-cnn --env.size 84 --env.stack 4 --env.crop 0,404,0,288 "
    "--replay.capacity 250000 --replay.ratio 0.05 --learner.prefetch 4 --evaluator.share 0 "
    "--frames 5e5",
}


def checkpoint_seconds(run: Path) -> float:
    folder = Folder.at(run)
    config = settings.build(settings.read_file(run / "config.toml"))
    saved = checkpoints.load(folder, "newest", config)
    writer = checkpoints.CheckpointWriter(folder, config, start=99)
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


def time_tools(run: Path, out: Path) -> None:
    for name, flags in {
        "play, 20 s to GIF": ["play", run, "--record", out / "a.gif"],
        "play, 20 s to MP4 with the panel": ["play", run, "--panel", "--record", out / "a.mp4"],
        "export": ["export", run, "--out", out / "a.onnx"],
        "plot": ["plot", run, "--out", out / "a.png"],
    }.items():
        print(f"  {name}: {flapx(*flags)[0]:.1f} s", flush=True)


def time_long_histories(out: Path) -> None:
    week = steady_history(seconds=604_800, episodes=10_000_000)
    runs = [make_run(out / f"run{seed}", {"seed": seed}, week) for seed in range(10)]
    print(f"plot, 10M episodes: {flapx('plot', runs[0], '--out', out / 'one.png')[0]:.1f} s")
    print(f"plot, ten such runs: {flapx('plot', *runs, '--out', out / 'ten.png')[0]:.1f} s")
    print(f"CSV, 10M episodes: {flapx('plot', runs[0], '--csv', out / 'csv')[0]:.1f} s")


def time_sweeps(out: Path) -> None:
    for seeds, frames in ((2, 20_000), (12, 200_000)):
        file = out / f"{seeds}.toml"
        file.write_text(f'preset = "state"\nframes = {frames}\nsweep.seeds = {seeds}\n')
        first, again = (flapx("sweep", file, "--run-dir", out / str(seeds))[0] for _ in range(2))
        print(f"sweep, {seeds} x {frames:,} frames: {first:.1f} s; once finished, {again:.1f} s")


def main() -> None:
    print(f"--help: {python('-m', 'deploy.local', '--help')[0]:.2f} s")
    for name, flags in RUNS.items():
        with tempfile.TemporaryDirectory() as temporary, tempfile.TemporaryDirectory() as out:
            run = Path(temporary)
            frames = train(run, "--serial", *flags.split()).frames
            load = f"from actors.agent import load_agent; load_agent({temporary!r})"
            size = sum(file.stat().st_size for file in run.rglob("*")) / 1e6
            print(f"{name}, {size:.0f} MB")
            print(f"  load_agent: {python('-c', load)[0]:.2f} s")
            print(f"  evaluate: {evaluation_speed(run)}")
            print(f"  evaluate --simulator: {evaluation_speed(run, '--simulator')}")
            print(f"  resume: {resume_seconds(run, frames):.1f} s")
            print(f"  checkpoint: {checkpoint_seconds(run):.3f} s")
            time_tools(run, Path(out))
    with tempfile.TemporaryDirectory() as out:
        time_long_histories(Path(out))
        time_sweeps(Path(out))


if __name__ == "__main__":
    main()
