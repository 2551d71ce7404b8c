"""Runs `status` or `scale` on a remote cluster by submitting a short Ray job.

Both commands thus need only what `ray job submit` needs: the dashboard and the token.
"""

import json
import logging
import os
import time

from ray.exceptions import AuthenticationError
from ray.job_submission import JobSubmissionClient

from common import PACKAGES, SOURCE_ROOT
from common.errors import FlapxError, InputError, last_line
from common.storage import Folder
from deploy.monitoring.control import ControlClient
from deploy.monitoring.status import Status
from deploy.runtime.ray.connection import connected
from deploy.runtime.ray.key_value_store import RayKeyValueStore

REQUEST_VARIABLE = "FLAPX_QUESTION"  # An environment variable keeps paths out of the shell.
ANSWER_PREFIX = "flapx answer: "
TIMEOUT_SECONDS = 120


def ask_cluster(address: str, run: str, actors: int | None) -> Status:
    """Asks for the run's status, or scales it if a number of actors is given."""
    logging.disable(logging.WARNING)  # The job client would log each of its uploads.
    os.environ["RAY_API_SERVER_ADDRESS"] = os.environ["RAY_ADDRESS"] = address  # Ray prefers these.
    try:
        client = JobSubmissionClient(address)
        job = client.submit_job(
            entrypoint=f"python -P -m {__name__}",
            runtime_env={
                "py_modules": [str(SOURCE_ROOT / package) for package in PACKAGES],
                "excludes": ["__pycache__"],
                # The value is hex-encoded, since Ray would expand a $ in it.
                "env_vars": {REQUEST_VARIABLE: json.dumps([run, actors]).encode().hex()},
            },
        )
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not client.get_job_status(job).is_terminal():
            if time.monotonic() > deadline:
                client.stop_job(job)
                raise FlapxError(f"{address} did not answer within {TIMEOUT_SECONDS} s")
            time.sleep(0.1)
        output = client.get_job_logs(job).strip()
        client.delete_job(job)
    except AuthenticationError as error:
        raise InputError(f"{address} needs the cluster's token in RAY_AUTH_TOKEN") from error
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise InputError(f"cannot use Ray's dashboard at {address}: {last_line(error)}") from error

    if ANSWER_PREFIX not in output:
        raise FlapxError("the cluster could not answer: " + last_line(output))
    answer = json.loads(output.partition(ANSWER_PREFIX)[2].splitlines()[0])
    if "error" in answer:
        raise InputError(answer["error"])
    return Status.model_validate(answer)


def answer_on_head() -> None:
    location, actors = json.loads(bytes.fromhex(os.environ[REQUEST_VARIABLE]))
    with connected("auto"):
        try:
            run = Folder.at(location)
            client = ControlClient(RayKeyValueStore.of(run))
            client = client if client.has_status() else ControlClient(run)
            answer = (client.status() if actors is None else client.scale(actors)).model_dump_json()
        except (FlapxError, OSError) as error:
            answer = json.dumps({"error": str(error)})
    print(ANSWER_PREFIX + answer)


if __name__ == "__main__":
    answer_on_head()
