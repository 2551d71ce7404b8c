"""Runs flapx as its users do."""

import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from common.storage import Folder
from deploy.monitoring.control import ControlClient
from deploy.monitoring.status import Status


def as_flags(settings: dict[str, Any]) -> list[str]:
    return [f"--{name}={value}" for name, value in settings.items()]


def python(*arguments: object) -> tuple[float, str]:
    """Seconds in a new process, imports included, and what it printed."""
    started = time.perf_counter()
    output = subprocess.check_output([sys.executable, *map(str, arguments)], text=True)
    return time.perf_counter() - started, output


def flapx(*arguments: object) -> tuple[float, str]:
    return python("-m", "deploy.cli", *arguments)


def train(run_dir: str | Path, *flags: object, prefix: Sequence[str] = ()) -> Status:
    """Returns the run's last status."""
    command = [*prefix, sys.executable, "-m", "deploy.local", "--run-dir", run_dir, *flags]
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    return ControlClient(Folder.at(run_dir)).status()
