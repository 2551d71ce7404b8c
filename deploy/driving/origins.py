"""What a new worker starts from, at the start of a run or in place of a lost one."""

from collections.abc import Callable
from concurrent.futures import Future
from itertools import count
from typing import Any

from common.messages import Counts
from common.skill import Merit
from deploy.driving.saver import Saver
from deploy.watch.progress import Progress


class RunOrigins:
    def __init__(self, start: int, progress: Progress, saver: Saver) -> None:
        self._progress = progress
        self._saver = saver
        self._incarnations = count(start << 32)

    @property
    def counts(self) -> Counts:
        return self._progress.counts

    @property
    def record(self) -> Merit | None:
        return self._progress.record

    @property
    def learner_state(self) -> dict[str, Any] | None:
        return self._saver.learner_state

    def next_incarnation(self) -> int:
        return next(self._incarnations)

    def restore_replay(self, take_page: Callable[[bytes], object]) -> Future[None]:
        return self._saver.restore_replay(take_page)
