"""Executors for the driver's writes, and for a worker's calls."""

import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any


class InlineExecutor(Executor):
    """Makes each call at once, so a debugger can step into it."""

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future:
        future: Future = Future()
        future.set_result(function(*args, **kwargs))
        return future


class DaemonExecutor(Executor):
    """A one-thread executor that lets the process exit even while a write is hanging."""

    def __init__(self) -> None:
        self._queue: SimpleQueue[tuple[Future, Callable[[], Any]]] = SimpleQueue()
        threading.Thread(target=self._serve, daemon=True).start()

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future:
        future: Future = Future()
        self._queue.put((future, lambda: function(*args, **kwargs)))
        return future

    def _serve(self) -> None:
        while True:
            future, call = self._queue.get()
            try:
                future.set_result(call())
            except Exception as error:
                future.set_exception(error)


class CallExecutor(ThreadPoolExecutor):
    """Makes a worker's calls in the background, and wakes it when one returns."""

    def __init__(self) -> None:
        super().__init__(max_workers=2)  # The second publishes weights, or sends a last chunk.
        self.returned = threading.Event()

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future:
        call = super().submit(function, *args, **kwargs)
        call.add_done_callback(lambda _: self.returned.set())
        return call
