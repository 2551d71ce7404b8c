"""Shares jobs between this process and helpers, which start while it is already at work.

A helper is a new interpreter that never imports the caller's main module. So, unlike
multiprocessing, this needs no main guard, and forks no process that has threads.
"""

import logging
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterable
from contextlib import closing, suppress
from typing import IO

type Work[Job, Result] = Callable[[Job], Generator[Callable[[], Result]]]
"""Does a job in short steps. After each, it yields a function that gives the result so far."""

PATIENCE_SECONDS = 0.5  # A helper takes seconds to start, which brief work would not repay.
REPORT_SECONDS = 0.1
WAIT_SECONDS = 0.01
# Ctrl-C reaches the whole process group, and the caller decides what it means.
HELPER = f"import signal; signal.signal(2, signal.SIG_IGN); import {__name__} as m; m.serve()"

log = logging.getLogger("flapx")


class JobPool[Job, Result]:
    """Whoever is free takes the next job, so a job's result must not depend on who does it."""

    def __init__(self, work: Work[Job, Result], jobs: Iterable[Job], helpers: int) -> None:
        """With any helpers, `work`, the jobs and the results must be picklable."""
        self._work, self._jobs = work, enumerate(jobs)
        self._unstarted = helpers
        self._helpers: list[tuple[subprocess.Popen[bytes], threading.Thread]] = []
        self._lock = threading.Lock()
        self._lent: set[int] = set()
        """The jobs that helpers are doing."""
        self._returned: list[tuple[int, Job]] = []
        """The jobs of helpers that have died."""
        self._results: dict[int, Callable[[], Result]] = {}
        self._closed = False

    def steps(self) -> Generator[None]:
        """Works until all jobs are done. It yields often, so that the caller can stop it."""
        first_step_at = None
        while True:
            with self._lock:
                taken, is_lent = self._take(), bool(self._lent)
            if taken is None and not is_lent:
                return
            if taken is None:
                time.sleep(WAIT_SECONDS)
                yield
                continue
            number, job = taken
            with closing(self._work(job)) as working:
                for so_far in working:
                    self._results[number] = so_far
                    first_step_at = first_step_at or time.monotonic()
                    if self._unstarted and time.monotonic() - first_step_at >= PATIENCE_SECONDS:
                        self._start_helpers()
                    yield

    def results(self) -> list[Result]:
        """Returns the results so far of the jobs that have begun, in the order of the jobs."""
        return [so_far() for _, so_far in sorted(self._results.copy().items())]

    def close(self) -> None:
        self._closed = True
        for process, _ in self._helpers:
            process.kill()
        for _, thread in self._helpers:
            thread.join()

    def _take(self) -> tuple[int, Job] | None:
        return self._returned.pop() if self._returned else next(self._jobs, None)

    def _start_helpers(self) -> None:
        count, self._unstarted = self._unstarted, 0
        work = pickle.dumps(self._work)
        variables = {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OMP_NUM_THREADS": "1"}
        for _ in range(count):
            try:
                process = subprocess.Popen(
                    [sys.executable, "-P", "-c", HELPER],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,  # A job that fails there is repeated here.
                    env=os.environ | variables,
                )
            except OSError as error:
                log.warning("could not start a helper process, so this takes longer: %s", error)
                return
            thread = threading.Thread(target=self._feed, args=(process, work), daemon=True)
            thread.start()
            self._helpers.append((process, thread))

    def _feed(self, process: subprocess.Popen[bytes], work: bytes) -> None:
        """Gives one helper jobs, and collects its reports, until either runs out."""
        requests, reports, taken = process.stdin, process.stdout, None
        assert requests and reports
        try:
            requests.write(work)
            requests.flush()
            pickle.load(reports)  # It is ready. Until now, its jobs were better done by others.
            while taken := self._lend():
                number, job = taken
                _send(requests, job)
                while report := pickle.load(reports):
                    self._results[number] = _constant(*report)
                with self._lock:
                    self._lent.remove(number)
        except Exception:  # Whatever went wrong, the job must be given back.
            with self._lock:
                if taken:
                    self._returned.append(taken)
                    self._lent.remove(taken[0])
            if not self._closed:
                log.warning("a helper process has failed, so this takes longer")
        finally:
            with suppress(OSError), process:  # This closes its pipes, and waits for it.
                process.kill()

    def _lend(self) -> tuple[int, Job] | None:
        with self._lock:
            if taken := self._take():
                self._lent.add(taken[0])
            return taken


def _constant[T](value: T) -> Callable[[], T]:
    return lambda: value


def _send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def serve() -> None:
    """A helper's whole life. If its caller dies, the next use of a pipe ends it."""
    reports = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not get among the reports.
    work = pickle.load(sys.stdin.buffer)
    while True:
        _send(reports, None)
        reported_at, so_far = time.monotonic(), None
        for so_far in work(pickle.load(sys.stdin.buffer)):
            if time.monotonic() - reported_at > REPORT_SECONDS:
                reported_at = time.monotonic()
                _send(reports, [so_far()])
        if so_far:
            _send(reports, [so_far()])
