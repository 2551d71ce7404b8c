"""Starts the workers of a local Ray by forking one process that has already imported torch.

A worker is then up in a fraction of a second, and shares the libraries' memory with the others.
Ray runs this file in place of its own worker script, so it imports little at the top.
"""

import atexit
import gc
import json
import os
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import chdir, suppress

FOLDER, RAY_SCRIPT = "FLAPX_FORK_SERVER", "FLAPX_RAY_WORKER_SCRIPT"
SOCKET = "socket"  # It is opened from within its folder, since a socket's path must be short.
OUTPUTS = [1, 2]
ORPHAN_CHECK_SECONDS = 1.0


def start(folder: str, preload: Callable[[], None]) -> None:
    """Forks the server, so call it before any thread starts. Only this user may enter `folder`."""
    from ray._private.workers import default_worker

    os.environ |= {FOLDER: folder, RAY_SCRIPT: default_worker.__file__}
    with socket.socket(socket.AF_UNIX) as listener:
        with chdir(folder):
            listener.bind(SOCKET)
        listener.listen(socket.SOMAXCONN)  # Requests wait here until the preloading has ended.
        parent = os.getpid()
        if os.fork():
            return
        try:
            for stream in (0, 1):  # These are the parent's pipes.
                os.dup2(os.open(os.devnull, os.O_RDWR), stream)
            preload()
            gc.freeze()  # A collection would write to every shared page, and so copy it.
            _serve(listener, parent)
        except Exception:
            sys.excepthook(*sys.exc_info())
        finally:
            os._exit(0)  # Neither the server nor a worker may return into the parent's code.


def _serve(listener: socket.socket, parent: int) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel then reaps ended workers.
    listener.settimeout(ORPHAN_CHECK_SECONDS)
    while os.getppid() == parent:
        try:
            connection, _ = listener.accept()
        except TimeoutError:
            continue
        if not os.fork():
            listener.close()
            return _become_worker(connection)
        connection.close()


def _become_worker(connection: socket.socket) -> None:
    import runpy
    from pathlib import Path

    import numpy as np
    import torch

    with connection, connection.makefile("rb") as request:
        for received, stream in zip(socket.recv_fds(connection, 1, 2)[1], OUTPUTS, strict=True):
            os.dup2(received, stream)
            os.close(received)
        sys.argv, environment = json.load(request)
        connection.sendall(b"!")
    os.environ |= environment
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.setpgid(0, 0)  # Ray ends a worker's whole group with it.
    with suppress(OSError):  # As Ray does: short of memory, the kernel should spare the driver.
        Path("/proc/self/oom_score_adj").write_text("1000")
    # A user's environment may draw from these, which would be the same in every worker.
    np.random.seed()
    torch.default_generator.seed()
    try:
        runpy.run_path(os.environ[RAY_SCRIPT], run_name="__main__")
    finally:
        atexit._run_exitfuncs()


def _request_worker() -> None:
    """Hands Ray's arguments to the server. If that has died, it starts the worker as Ray would."""
    with suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
        with chdir(os.environ[FOLDER]):
            connection.connect(SOCKET)
        socket.send_fds(connection, [b"?"], OUTPUTS)
        connection.sendall(json.dumps([sys.argv, dict(os.environ)]).encode())
        connection.shutdown(socket.SHUT_WR)
        if connection.recv(1):
            return
    os.execv(sys.executable, [sys.executable, os.environ[RAY_SCRIPT], *sys.argv[1:]])


if __name__ == "__main__":
    _request_worker()
