"""`python -m deploy.kuberay` is `flapx cluster` as the entry point of manifests/rayjob.yaml.

KubeRay ignores exit codes: it retries every Ray job that failed, and none that was stopped. So
bad input has to end as a stopped job, and an eviction as a failed one.
"""

import os
import signal
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from common.errors import InputError
from deploy import cli

PID_FILE = Path("~/flapx-driver.pid")
"""Tells the head's preStop hook which process to signal."""
STOP_SECONDS = 30


def main(argv: Sequence[str]) -> int:
    pid_file = PID_FILE.expanduser()
    pid_file.write_text(f"{os.getpid()}\n")
    try:
        code = cli.main(["cluster", *argv])
    finally:
        pid_file.unlink(missing_ok=True)
    if code == InputError.exit_code:
        _stop_this_job()
    return code


def _stop_this_job() -> None:
    """Asks Ray to stop the job that runs this process, and waits for the signal that ends it."""
    import ray
    from ray.job_submission import JobSubmissionClient

    from deploy.runtime.ray.connection import connected

    print("flapx: a retry would fail too, so the job stops itself", file=sys.stderr, flush=True)
    with connected("auto"):
        signal.signal(signal.SIGTERM, signal.SIG_DFL)  # Ray's handler would print a stack.
        JobSubmissionClient().stop_job(ray.get_runtime_context().get_job_id())
        time.sleep(STOP_SECONDS)  # Ray records a failure if the process exits before the signal.


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
