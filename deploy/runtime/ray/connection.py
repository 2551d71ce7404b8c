"""Connects to a running Ray cluster, and detects when Ray's own processes have died."""

import logging
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager

import ray
from ray.exceptions import AuthenticationError

from common.errors import FlapxError, InputError, last_line

PROBE_SECONDS = 0.5


class RayDied(FlapxError):
    pass


@contextmanager
def connected(address: str) -> Iterator[None]:
    # A worker's error reaches the driver as an exception, so its output is left in Ray's logs.
    try:
        ray.init(address=address, logging_level=logging.CRITICAL, log_to_driver=False)
    except (ConnectionError, AuthenticationError) as error:
        raise InputError(f"cannot join a Ray cluster: {last_line(error)}") from error
    try:
        yield
    finally:
        ray.shutdown()


class LivenessProbe:
    """Detects a dead GCS or raylet, to which Ray would react only by ending this process."""

    def __init__(self) -> None:
        context = ray.get_runtime_context()
        node = next(node for node in ray.nodes() if node["NodeID"] == context.get_node_id())
        host, _, port = context.gcs_address.rpartition(":")
        self._addresses = {
            "head process (the GCS)": (host.strip("[]"), int(port)),
            "process for this node (the raylet)": (
                node["NodeManagerAddress"],
                node["NodeManagerPort"],
            ),
        }
        self._probed_at = time.monotonic()

    def check(self) -> None:
        if time.monotonic() - self._probed_at < PROBE_SECONDS:
            return
        self._probed_at = time.monotonic()
        for name, address in self._addresses.items():
            try:
                socket.create_connection(address, timeout=0.2).close()
            except ConnectionRefusedError as error:
                raise RayDied(f"Ray's {name} has died, perhaps for lack of memory") from error
            except OSError:  # A slow answer does not prove that the process is dead.
                continue
