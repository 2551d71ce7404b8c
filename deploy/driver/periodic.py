"""A recurring background save, one attempt at a time, whose failures are logged and retried."""

import logging
from collections.abc import Callable
from concurrent.futures import Executor, Future, wait

from deploy.run.lease import LeaseLost
from deploy.runtime.base import Unavailable, awake_time

RETRY_SECONDS = 5
OVERDUE_SECONDS = 30

log = logging.getLogger("flapx")


class PeriodicTask:
    def __init__(
        self, name: str, executor: Executor, interval: float, overdue: float = OVERDUE_SECONDS
    ) -> None:
        """An `interval` of 0 means that the task is never due."""
        self.name = name
        self.failures = 0
        self.error: Exception | None = None
        """The last attempt's error, or None."""
        self._executor = executor
        self._interval = interval or float("inf")
        self._overdue = overdue
        self._begun = self._overdue_from = awake_time()
        self._call: Future[None] | None = None

    @property
    def idle(self) -> bool:
        return self._call is None or self._call.done()

    def is_due(self) -> bool:
        now = awake_time()
        if not self.idle and now - self._overdue_from > self._overdue:
            self._overdue_from = now
            self._fail(TimeoutError(f"still not done after {now - self._begun:.0f} s"))
        pause = min(self._interval, RETRY_SECONDS) if self.error else self._interval
        return self.idle and now - self._begun >= pause

    def begin(self, work: Callable[[], object]) -> None:
        self._begun = self._overdue_from = awake_time()
        self._call = self._executor.submit(self._attempt, work)

    def wait(self, meanwhile: Callable[[], object] = lambda: None) -> None:
        """Waits for the current attempt, and records a failure if the storage never answers."""
        deadline = awake_time() + 4 * self._overdue
        while wait([self._call] if self._call else [], timeout=0.2).not_done:
            meanwhile()
            if awake_time() > deadline:
                return self._fail(TimeoutError(f"still not done after {4 * self._overdue:.0f} s"))

    def _attempt(self, work: Callable[[], object]) -> None:
        try:
            work()
        except (Unavailable, LeaseLost) as error:  # The supervisor or driver reports these.
            self.error = error
        except Exception as error:
            self._fail(error)
        else:
            self.error = None

    def _fail(self, error: Exception) -> None:
        self.failures += 1
        if self.error is None or self.failures.bit_count() == 1:  # Warn at failures 1, 2, 4, 8...
            log.warning("could not save the %s: %s", self.name, error)
        self.error = error
