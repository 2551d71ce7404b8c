"""Joins a running Ray cluster, quietly."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import ray


@contextmanager
def connected(address: str) -> Iterator[None]:
    # A worker's error reaches the driver as an exception, so its output is left in Ray's logs.
    ray.init(address=address, logging_level=logging.CRITICAL, log_to_driver=False)
    try:
        yield
    finally:
        ray.shutdown()
