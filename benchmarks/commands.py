"""Runs flapx as its users do."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from common.storage import Folder
from deploy.desk import Desk
from deploy.watch.status import Status


def as_flags(settings: dict[str, Any]) -> list[str]:
    return [f"--{name}={value}" for name, value in settings.items()]


def train(run_dir: str | Path, *flags: object, prefix: Sequence[str] = ()) -> Status:
    """Returns the run's last status."""
    command = [*prefix, sys.executable, "-m", "deploy.local", "--run-dir", run_dir, *flags]
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    return Desk(Folder.at(run_dir)).status()
