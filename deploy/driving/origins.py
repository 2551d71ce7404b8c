"""What a new worker starts from, at the start of a run or in place of a lost one."""

from collections.abc import Callable
from concurrent.futures import Future
from itertools import count
from typing import Any

from common.messages import Counts
from common.reports import Best
from deploy.driving.saver import Saver
from deploy.watch.progress import Progress


class RunOrigins:
    def __init__(self, start: int, progress: Progress, saver: Saver) -> None:
        self._progress = progress
        self._saver = saver
        # Seeds depend on it, and a start that failed must not change those of the next.
        self._incarnations = count((1 if saver.learner_state is None else start) << 32)

    @property
    def counts(self) -> Counts:
        return self._progress.counts

    @property
    def best(self) -> Best | None:
        return self._progress.best

    @property
    def learner_state(self) -> dict[str, Any] | None:
        return self._saver.learner_state

    def next_incarnation(self) -> int:
        return next(self._incarnations)

    def restore_replay(self, take_page: Callable[[bytes], object]) -> Future[None]:
        return self._saver.restore_replay(take_page)
