"""Runs flapx as a user does, in processes of its own."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress
from glob import glob
from pathlib import Path
from uuid import uuid4

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

ROOT = Path(__file__).parents[2]
MANIFESTS = ROOT / "deploy" / "manifests"
SMALL = [
    *("--preset", "state", "--network.width", "32", "--learner.batch-size", "64"),
    *("--actor.games", "32", "--evaluator.games", "16", "--evaluator.pipes", "1000"),
    *("--replay.min-size", "2000", "--replay.capacity", "50000"),
]


def require(condition, what):
    if not condition:
        (pytest.fail if os.environ.get("FLAPX_NO_SKIPS") else pytest.skip)(f"needs {what}")


def program(name):
    require(path := shutil.which(name), name)
    return path


def require_linux():
    require(sys.platform == "linux", "Linux")


def require_namespaces():
    command = [program("unshare"), "--net", "--mount", "true"]
    require(subprocess.run(command, capture_output=True).returncode == 0, "root, for namespaces")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def scrape(status):
    """By name, and by name and last label where there is one beside the run's."""
    text = urllib.request.urlopen(status["metrics_url"], timeout=20).read().decode()
    return {
        "/".join([sample.name, *(v for k, v in sample.labels.items() if k != "run")]): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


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
        require_linux()  # for its signals, and to read the environment of other processes
        self._mark = uuid4().hex
        # Ray overwrites its workers' environment with their titles, unless told not to.
        self.environment = (
            os.environ | {"FLAPX_TEST_FAMILY": self._mark, "SPT_NOENV": "1"} | variables
        )

    def processes(self):
        return [
            process
            for process in psutil.process_iter(["environ", "name"])
            if (process.info["environ"] or {}).get("FLAPX_TEST_FAMILY") == self._mark
        ]

    def spawn(self, command, output, **options):
        with output.open("w") as file:
            options |= {"stdout": file, "stderr": subprocess.STDOUT, "start_new_session": True}
            return subprocess.Popen(list(map(str, command)), env=self.environment, **options)

    def signal(self, number):
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)


class Watched:
    """Has `status()`, which may be None, and `output`."""

    def until(self, condition, seconds=90):
        """Returns the first status that meets the condition."""

        def met():
            return (status := self.status()) and condition(status) and status

        return eventually(met, seconds, lambda: f"{self.output}\n{self.status()}")

    def learning(self, seconds=90):
        """Waits until every worker runs, and then for more frames and updates."""
        before = self.until(all_running, seconds)
        return self.until(
            lambda now: now["updates"] > before["updates"] and now["frames"] > before["frames"],
            seconds,
        )


class LiveRun(Watched):
    def __init__(self, directory, *flags, prefix=(), **variables):
        self.directory = directory
        self.family = Family(**variables)
        self._output = directory.with_name(f"{directory.name}.{uuid4().hex[:6]}.out")
        self._stale = read_status(directory)
        command = [sys.executable, "-m", "deploy.local", "--run-dir", directory, *flags]
        self.process = self.family.spawn([*prefix, *command], self._output, cwd=ROOT)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.family.signal(9)
        self.process.wait()

    @property
    def output(self):
        return self._output.read_text()

    def status(self):
        assert self.process.poll() is None, self.output
        status = read_status(self.directory)
        return status if status != self._stale else None

    def wait(self, code=0, seconds=120):
        assert self.process.wait(seconds) == code, self.output
        assert "Traceback" not in self.output
        return read_status(self.directory)


def all_running(status):
    return status["workers"] and all(worker["state"] == "running" for worker in status["workers"])


def matching(directory, pattern):
    """Unlike Path.glob, this minds no folder vanishing meanwhile."""
    return {directory / name for name in glob(pattern, root_dir=directory)}  # noqa: PTH207


def checkpoints(directory, kind):
    return sorted(
        path.parent for path in matching(directory, f"checkpoints/*-{kind}/manifest.json")
    )


def manifest(checkpoint):
    return json.loads((checkpoint / "manifest.json").read_text())


def workers(status, role):
    return [worker for worker in status["workers"] if worker["role"] == role]
