"""Starts a private Ray for one local run: on loopback, with a token, and ending with the driver.

The head runs in a child process with its own session, so that Ctrl-C, or a SIGTERM to the whole
process group, leaves the workers alive for the last checkpoint.
"""

import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, chdir, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO

import psutil

from common import SOURCE_ROOT
from common.errors import FlapxError, last_line
from deploy.runtime.process import OWN_SESSION, collect_garbage_rarely
from deploy.runtime.ray import fork_server

OBJECT_STORE_BYTES = 512 * 2**20  # The object store holds only messages in flight.
MOST_STARTING = 10_000
LOG_FILE_BYTES = 4 * 2**20  # By default, Ray would keep gigabytes of logs over a week.


@contextmanager
def local_ray() -> Iterator[None]:
    """Starts and joins a private Ray. Enter it before Ray is imported and reads its variables."""
    with prepared_ray() as join, join():
        yield


@contextmanager
def prepared_ray() -> Iterator[Callable[[], AbstractContextManager[None]]]:
    """Lets the slow imports begin. Ray itself starts only if the function given is called."""
    with _environment(_variables()), tempfile.TemporaryFile() as errors:
        head = subprocess.Popen(
            [sys.executable, "-m", __name__, Path.cwd()],
            cwd=SOURCE_ROOT,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            **OWN_SESSION,
        )
        with head:  # Leaving closes the head's input, which shuts it down, and waits for it.
            yield partial(_joined, head, errors)


def _variables() -> dict[str, str]:
    variables = {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Listen on loopback only, on every platform.
        "RAY_USAGE_STATS_ENABLED": "0",
        # Under `uv run`, Ray would copy the folder and build each worker a new environment.
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",  # The learner uses a GPU without reserving it.
        "RAY_worker_niceness": "0",  # Workers set their own: see deploy/runtime/process.py.
        "RAY_enable_worker_prestart": "0",
        "RAY_prestart_worker_first_driver": "0",
        "RAY_enable_metrics_collection": "0",  # Nothing reads a private Ray's own metrics.
        # Ray warns of 4 times this many workers, which is normal for environments that wait.
        "RAY_worker_maximum_startup_concurrency": str(MOST_STARTING),
        "RAY_ROTATION_MAX_BYTES": str(LOG_FILE_BYTES),
        "RAY_ROTATION_BACKUP_COUNT": "1",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }
    if folders := os.environ.get("PYTHONPATH"):  # The head starts in another directory.
        variables["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, folders.split(os.pathsep)))
    return variables


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    """Left behind, these variables would change any other Ray that the process starts later."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ |= variables
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ |= before


@contextmanager
def _joined(head: subprocess.Popen[str], errors: IO[bytes]) -> Iterator[None]:
    from deploy.runtime.resources import usable_cores

    assert head.stdin is not None and head.stdout is not None
    with suppress(BrokenPipeError):  # The head's errors say why.
        os.write(head.stdin.fileno(), b"%d\n" % usable_cores())

    from deploy.runtime.ray.connection import connected

    if not (address := head.stdout.readline().strip()):
        errors.seek(0)
        raise _failure(last_line(errors.read().decode(errors="replace")))
    with ExitStack() as stack:
        # Workers import first from the driver's directory at connection time, and the
        # user's directory may have its own `common` or `deploy` package.
        with chdir(SOURCE_ROOT):
            stack.enter_context(connected(address))
        yield


def _failure(cause: str) -> FlapxError:
    if "PermissionError" in cause or "AF_UNIX path length" in cause:
        cause += "; set RAY_TMPDIR to a short path that you can write to"
    return FlapxError(f"Ray did not start: {cause}")


def serve() -> None:
    """Reads a number of cores, starts Ray and prints its address. It ends when its input does."""
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # Ray would set it too late for a forked worker.
    collect_garbage_rarely()
    os.chdir(sys.argv[1])  # A user's environment expects its files in the driver's directory.
    can_fork = sys.platform == "linux"  # macOS's libraries do not survive a fork.
    with tempfile.TemporaryDirectory(prefix="flapx-", ignore_cleanup_errors=True) as folder:
        try:
            if can_fork:
                fork_server.start(folder, _preload)
            if cores := sys.stdin.readline():
                script = fork_server.__file__ if can_fork else None
                print(_start_node(int(cores), script), flush=True)
                sys.stdin.read()
        finally:
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    process.kill()


def _preload() -> None:
    from deploy.runtime.workers import preload

    preload()


def _start_node(cores: int, worker_script: str | None) -> str:
    """Does what `ray.init` does, without three processes that a private Ray has no use for."""
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    # Even with no dashboard this server starts, and asks metadata hosts which cloud it is on.
    assert Node.start_api_server
    Node.start_api_server = lambda *_, **__: None
    options = RayParams(
        num_cpus=cores,
        object_store_memory=OBJECT_STORE_BYTES,
        include_dashboard=False,
        include_log_monitor=False,
        no_monitor=True,
        worker_path=worker_script,
    )
    return Node(options, head=True, shutdown_at_exit=False, ray_init_cluster=True).gcs_address


if __name__ == "__main__":
    serve()
