"""Runs a driver in a process of its own, and relays its status, its log and a request to stop.

Ray can start only once in a process, and takes over its signals and variables. Here the caller's
process is spared all that. If it dies, the driver saves the run and ends.
"""

import logging
import os
import pickle
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import IO, Any

import cloudpickle

from common import SOURCE_ROOT, plugins
from common.errors import FlapxError, InputError, blamed_on, last_line
from common.layers import Layer
from deploy import api
from deploy.driver.signals import StopSignal
from deploy.library.keywords import can_be_imported
from deploy.monitoring.display import Display
from deploy.monitoring.status import Status
from deploy.runtime.process import OWN_SESSION, collect_garbage_rarely

# With -P, a `common` or `deploy` in the current directory cannot hide ours.
COMMAND = [sys.executable, "-P", "-c", f"import {__name__} as module; module.serve()"]


def train(
    settings: Layer,
    options: dict[str, Any],
    objects: dict[str, Any],
    display: Display | None,
    callback: Callable[[Status], object] | None,
) -> str:
    """Returns the run's directory. After an exception here, it first lets the run save."""
    request = pickle.dumps((_pickled(settings, "a setting"), options, _pickled_by_value(objects)))
    # The caller's own Ray, if it has one, must not mix with the run's.
    variables = {
        n: v for n, v in os.environ.items() if n == "RAY_TMPDIR" or not n.startswith("RAY_")
    }
    variables["PYTHONPATH"] = os.pathsep.join([str(SOURCE_ROOT), *map(os.path.abspath, sys.path)])
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(COMMAND, env=variables, stderr=errors, **pipes, **OWN_SESSION) as driver,
    ):
        assert driver.stdin is not None and driver.stdout is not None
        try:
            with suppress(BrokenPipeError):  # The driver's errors say why.
                driver.stdin.write(request)
                driver.stdin.flush()
            outcome = _follow(driver.stdout, driver.stdin, display, callback)
        finally:
            with suppress(BrokenPipeError):
                driver.stdin.close()
            driver.stdout.read()
        if outcome is None:
            errors.seek(0)
            cause = last_line(errors.read().decode(errors="replace")).removeprefix("flapx: ")
            raise FlapxError(
                f"the run's driver ended with code {driver.wait()}: {cause}".rstrip(": ")
            )
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _follow(
    messages: IO[bytes],
    stop: IO[bytes],
    display: Display | None,
    callback: Callable[[Status], object] | None,
) -> str | Exception | None:
    while True:
        try:
            message = pickle.load(messages)
        except EOFError, pickle.UnpicklingError:
            return None
        if isinstance(message, str | Exception):
            return message
        is_status = not isinstance(message, logging.LogRecord)
        if display is not None:
            display.show(message) if is_status else display.emit(message)
        if is_status and callback and not stop.closed and callback(message):
            stop.close()


def _pickled(value: Any, what: str) -> bytes:
    try:
        return cloudpickle.dumps(value)
    except Exception as error:
        raise InputError(f"{what} cannot be sent to another process: {last_line(error)}") from error


def _pickled_by_value(objects: dict[str, Any]) -> bytes:
    """Includes the code of any module that another process could not import."""
    homes = {getattr(getattr(o, "entry_point", o), "__module__", "") for o in objects.values()}
    with ExitStack() as stack:
        for name in homes & sys.modules.keys():
            if not can_be_imported(name):
                cloudpickle.register_pickle_by_value(sys.modules[name])
                stack.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        return _pickled(objects, f"{' or '.join(objects)}, or something that it uses,")


class StopRequest(StopSignal):
    """Also asks to stop once the input has closed."""

    def __init__(self, requests: IO[bytes]) -> None:
        super().__init__()
        self._reader = threading.Thread(target=os.read, args=[requests.fileno(), 1], daemon=True)
        self._reader.start()

    @property
    def requested(self) -> bool:
        return super().requested or not self._reader.is_alive()


class Relay(Display):
    """Sends on a thread, so that a slow callback or a breakpoint in it does not hold up the run."""

    def __init__(self, messages: IO[bytes]) -> None:
        super().__init__()
        self._messages = messages
        self._sender = ThreadPoolExecutor(max_workers=1)
        self._status_call: Future[None] | None = None

    def emit(self, record: logging.LogRecord) -> None:
        self.send(logging.makeLogRecord({"msg": record.getMessage(), "levelno": record.levelno}))

    def show(self, status: Status) -> None:
        if self._status_call is None or self._status_call.done():
            self._status_call = self.send(status)

    def send(self, message: object) -> Future[None]:
        return self._sender.submit(self._write, pickle.dumps(message))

    def _write(self, data: bytes) -> None:
        with suppress(BrokenPipeError):  # The caller has died.
            self._messages.write(data)
            self._messages.flush()


def serve() -> None:
    collect_garbage_rarely()
    # An environment may read or print, so the two pipes leave the standard streams.
    requests, messages = (os.fdopen(os.dup(n), mode) for n, mode in ((0, "rb"), (1, "wb")))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    relay = Relay(messages)
    settings, options, objects = pickle.load(requests)
    outcome: str | Exception
    try:
        with blamed_on("unpacking what flapx.train was given"):
            settings = pickle.loads(settings)
            plugins.GIVEN |= pickle.loads(objects)
        with StopRequest(requests) as stop:
            outcome = api.train(settings, **options, stop=stop, display=relay)
    except Exception as error:
        outcome = error if isinstance(error, FlapxError | OSError) else FlapxError(repr(error))
        if not isinstance(error, InputError):
            outcome.add_note(traceback.format_exc())
    relay.send(outcome).result()
