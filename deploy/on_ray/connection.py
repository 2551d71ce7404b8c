"""Joins a running Ray cluster, quietly."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import ray
from ray.exceptions import AuthenticationError

from common.errors import InputError, last_line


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
