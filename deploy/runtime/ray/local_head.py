"""Starts a private Ray for one local run: on loopback, with a token, and ending with the driver.

The head runs in a child process with its own session, so that Ctrl-C, or a SIGTERM to the whole
process group, leaves the workers alive for the last checkpoint.
"""

import logging
import os
import secrets
import site
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager, suppress
from pathlib import Path

from common import SOURCE_ROOT
from common.config import MOST_ACTORS
from common.errors import FlapxError, last_line
from deploy.runtime.ray import HOME_VARIABLES, TRUE_HOME

OBJECT_STORE_BYTES = 512 * 2**20  # The object store holds only messages in flight.
LOG_FILE_BYTES = 4 * 2**20  # By default, Ray would keep gigabytes of logs over a week.

if sys.platform == "win32":  # Windows has no sessions, but a new process group escapes Ctrl-C.
    CREATION_FLAGS = subprocess.CREATE_NEW_PROCESS_GROUP
else:
    CREATION_FLAGS = 0


@contextmanager
def local_ray() -> Iterator[None]:
    """Starts and joins a private Ray. Enter it before Ray is imported and reads its variables."""
    os.environ |= {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Listen on loopback only, on every platform.
        "RAY_USAGE_STATS_ENABLED": "0",
        # Under `uv run`, Ray would copy the folder and build each worker a new environment.
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",  # The learner uses a GPU without reserving it.
        "RAY_worker_niceness": "0",  # Workers set their own: see deploy/runtime/process.py.
        # Ray warns of 4 times this many workers, which is normal for environments that wait.
        "RAY_worker_maximum_startup_concurrency": str(MOST_ACTORS),
        "RAY_ROTATION_MAX_BYTES": str(LOG_FILE_BYTES),
        "RAY_ROTATION_BACKUP_COUNT": "1",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }
    with tempfile.TemporaryFile() as errors:
        head = subprocess.Popen(
            [sys.executable, "-m", __name__, Path.cwd()],
            cwd=SOURCE_ROOT,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            start_new_session=True,
            creationflags=CREATION_FLAGS,
        )
        with head:  # Leaving closes the head's input, which shuts it down, and waits for it.
            from deploy.runtime.ray.connection import connected

            assert head.stdout is not None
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
    """Prints the head's address, and keeps it up until standard input closes."""
    import psutil
    import ray

    from deploy.runtime.resources import usable_cores

    os.chdir(sys.argv[1])  # A user's environment expects its files in the driver's directory.
    with tempfile.TemporaryDirectory(prefix="flapx-", ignore_cleanup_errors=True) as home:
        # Without this file in its home, a head asks metadata servers which cloud it is on.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        os.environ["PYTHONUSERBASE"] = site.getuserbase()
        for name in HOME_VARIABLES:
            os.environ |= {TRUE_HOME + name: os.environ.get(name, ""), name: home}
        context = ray.init(
            address="local",
            num_cpus=usable_cores(),
            include_dashboard=False,
            object_store_memory=OBJECT_STORE_BYTES,
            logging_level=logging.ERROR,
            log_to_driver=False,
        )
        try:
            print(context["gcs_address"], flush=True)
            sys.stdin.read()
        finally:
            started = psutil.Process().children(recursive=True)
            ray.shutdown()
            for straggler in psutil.wait_procs(started, timeout=0.2)[1]:
                with suppress(psutil.NoSuchProcess):
                    straggler.kill()


if __name__ == "__main__":
    serve()
