"""Runs flapx as a user does, in processes of its own."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import psutil
import pytest

ROOT = Path(__file__).parents[2]
SMALL = [
    *("--preset", "state", "--network.width", "32", "--learner.batch-size", "64"),
    *("--actor.games", "32", "--evaluator.games", "16"),
    *("--replay.min-size", "2000", "--replay.capacity", "50000"),
]


def program(name):
    if (path := shutil.which(name)) is None:
        (pytest.fail if os.environ.get("FLAPX_REQUIRE_PROGRAMS") else pytest.skip)(f"needs {name}")
    return path


def flapx(*arguments, code=0, **options):
    command = [sys.executable, "-m", "deploy.cli", *map(str, arguments)]
    result = subprocess.run(
        command, cwd=ROOT, capture_output=True, text=True, timeout=180, **options
    )
    assert result.returncode == code, result.stdout + result.stderr
    return result


def eventually(condition, seconds=90, explain=lambda: ""):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"not within {seconds} s\n{explain()}"
        time.sleep(0.1)
    return result


def read_status(directory):
    with suppress(FileNotFoundError):
        return json.loads((directory / "status.json").read_text())
    return None


class Family:
    """Finds the processes that descend from those given its environment, even once orphaned."""

    def __init__(self, **variables):
        self._mark = uuid4().hex
        # Ray overwrites its workers' environment with their titles, unless told not to.
        self.environment = (
            os.environ | {"FLAPX_TEST_FAMILY": self._mark, "SPT_NOENV": "1"} | variables
        )

    def processes(self):
        return [
            process
            for process in psutil.process_iter(["environ"])
            if (process.info["environ"] or {}).get("FLAPX_TEST_FAMILY") == self._mark
        ]

    def signal(self, number):
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)


class LiveRun:
    def __init__(self, directory, *flags, prefix=(), **variables):
        self.directory = directory
        self.family = Family(**variables)
        self._output = directory.with_name(f"{directory.name}.{uuid4().hex[:6]}.out")
        self._stale = read_status(directory)
        command = [sys.executable, "-m", "deploy.local", "--run-dir", directory, *flags]
        with self._output.open("w") as output:
            self.process = subprocess.Popen(
                [*prefix, *map(str, command)],
                cwd=ROOT,
                env=self.family.environment,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.family.signal(9)
        self.process.wait()

    @property
    def output(self):
        return self._output.read_text()

    def until(self, condition, seconds=90):
        """Returns the first status that meets the condition."""

        def met():
            assert self.process.poll() is None, self.output
            status = read_status(self.directory)
            return status and status != self._stale and condition(status) and status

        return eventually(met, seconds, lambda: f"{self.output}\n{read_status(self.directory)}")

    def learning(self, seconds=90):
        """Waits until every worker runs, and then for more frames and updates."""
        before = self.until(lambda status: all_running(status), seconds)
        return self.until(
            lambda now: now["updates"] > before["updates"] and now["frames"] > before["frames"],
            seconds,
        )

    def wait(self, code=0, seconds=120):
        assert self.process.wait(seconds) == code, self.output
        assert "Traceback" not in self.output
        return read_status(self.directory)


def all_running(status):
    return status["workers"] and all(worker["state"] == "running" for worker in status["workers"])


def checkpoints(directory, kind):
    return sorted(path.parent for path in directory.glob(f"checkpoints/*-{kind}/manifest.json"))


def manifest(checkpoint):
    return json.loads((checkpoint / "manifest.json").read_text())
