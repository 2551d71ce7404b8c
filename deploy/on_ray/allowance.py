"""Tells a worker that keeps failing from one that is only unlucky now and then."""

from collections import Counter

from deploy.runtime import WorkerId

# (failures in a row that end the run, seconds of work that break the row)
ERRORS = (3, 600.0)
DEATHS = (10, 30.0)


class RestartAllowance:
    def __init__(self) -> None:
        self._streaks: Counter[tuple[WorkerId, bool]] = Counter()

    def spend(self, worker: WorkerId, own_error: bool, worked_seconds: float) -> int | None:
        """Records a failure. If the allowance is used up, returns how many came in a row."""
        for kind, (_, healthy_seconds) in ((True, ERRORS), (False, DEATHS)):
            if worked_seconds >= healthy_seconds:
                del self._streaks[worker, kind]
        self._streaks[worker, own_error] += 1
        streak, (limit, _) = self._streaks[worker, own_error], ERRORS if own_error else DEATHS
        return streak if streak >= limit else None
