"""What a run says when it starts and when it ends."""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from common.config import Config
from common.shell import quote
from deploy.watch.progress import Progress
from deploy.watch.wording import clock_time


def flapx_command() -> str:
    """How to call flapx from the user's shell, where `make train` has activated nothing."""
    if shutil.which("flapx"):
        return "flapx"
    script = shutil.which("flapx", path=Path(sys.executable).parent)
    if script is None:
        return f"{quote(sys.executable)} -m deploy.cli"
    with suppress(ValueError):  # on Windows, no relative path leads to another drive
        script = min(script, os.path.relpath(script), key=len)
    return quote(script)


def introduction(run_dir: str, config: Config, metrics_url: str) -> str:
    game = "the simulator" if config.env.simulated else "the real game"
    game = game if config.env.is_flappy else config.env.id
    return (
        f"run:     {run_dir}\n"
        f"setup:   {config.env.observation} from {game}, {config.actors} x {config.actor.games} "
        f"games, learner on {config.learner.device}\n"
        f"metrics: {metrics_url}"
    )


def after_failure(run_dir: str, train: str) -> str:
    return f"\nTo go on from the last checkpoint: {train} --run-dir {quote(run_dir)} --resume"


def conclusion(run_dir: str, config: Config, progress: Progress, flapx: str, train: str) -> str:
    """Takes the commands with which the user calls flapx and trains."""
    counts, where, finished = progress.counts, quote(run_dir), progress.has_spent(config)
    lines = [
        f"\n{'Finished' if finished else 'Stopped'} after {clock_time(progress.seconds)} of "
        f"training: {counts.frames:,} frames, {counts.episodes:,} episodes, "
        f"{progress.learner.updates:,} updates."
    ]
    if progress.best_skill is not None:
        lines.append(f"Best agent, as judged in training: {progress.best_skill}.")
    resume = f"{train} --run-dir {where} --resume"
    if finished and config.frames is not None and counts.frames >= config.frames:
        resume += f" --frames {2 * counts.frames}"
    elif finished:
        resume += f" --minutes {2 * max(config.minutes or 0, round(progress.seconds / 60, 1)):g}"
    if counts.frames:
        lines.append(f"  score it:  {flapx} evaluate {where}")
    return "\n".join([*lines, f"  train on:  {resume}"])
