"""Tells a worker that keeps failing from one that is only unlucky now and then."""

from collections import Counter
from typing import Literal

from deploy.runtime import LEARNER, WorkerId

FailureKind = Literal["error", "hang", "death"]
"""The worker raised an exception; its environment hung; or it was killed, frozen or cut off."""
MOST_IN_A_ROW: dict[FailureKind, int] = {"error": 3, "hang": 2, "death": 10}
HEALTHY_SECONDS = 600.0
USEFUL_SECONDS = 3.0


class RestartAllowance:
    """Counts failures in a row. A row of deaths is broken by any work that lasts: for the learner
    that means a checkpoint. A row of errors or hangs is broken only by a long good spell."""

    def __init__(self) -> None:
        self._rows: Counter[tuple[WorkerId, FailureKind]] = Counter()

    def note_checkpoint(self) -> None:
        self._rows[LEARNER, "death"] = 0

    def spend(self, worker: WorkerId, kind: FailureKind, worked_seconds: float) -> int | None:
        """Records a failure. If the allowance is used up, returns how many came in a row."""
        if worked_seconds >= HEALTHY_SECONDS:
            for each in MOST_IN_A_ROW:
                self._rows[worker, each] = 0
        elif worked_seconds >= USEFUL_SECONDS and worker != LEARNER:
            self._rows[worker, "death"] = 0
        self._rows[worker, kind] += 1
        return self._rows[worker, kind] if self._rows[worker, kind] >= MOST_IN_A_ROW[kind] else None
