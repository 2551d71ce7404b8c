"""Tells a worker that keeps failing from one that is only unlucky now and then."""

from collections import Counter

from deploy.runtime import LEARNER, WorkerId

MOST_ERRORS, MOST_DEATHS = 3, 10
HEALTHY_SECONDS = 600.0
USEFUL_SECONDS = 3.0


class RestartAllowance:
    """Counts failures in a row. A row of deaths is broken by any work that lasts: for the learner
    that means a checkpoint. A row of its own errors is broken only by a long good spell."""

    def __init__(self) -> None:
        self._errors: Counter[WorkerId] = Counter()
        self._deaths: Counter[WorkerId] = Counter()

    def note_checkpoint(self) -> None:
        self._deaths[LEARNER] = 0

    def spend(self, worker: WorkerId, own_error: bool, worked_seconds: float) -> int | None:
        """Records a failure. If the allowance is used up, returns how many came in a row."""
        if worked_seconds >= HEALTHY_SECONDS:
            self._errors[worker] = self._deaths[worker] = 0
        elif worked_seconds >= USEFUL_SECONDS and worker != LEARNER:
            self._deaths[worker] = 0
        row, limit = (self._errors, MOST_ERRORS) if own_error else (self._deaths, MOST_DEATHS)
        row[worker] += 1
        return row[worker] if row[worker] >= limit else None
