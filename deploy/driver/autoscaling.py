"""Finds a run's actor count: adds actors while they hold the learner back and there is room."""

import logging
from collections.abc import Callable

from common.errors import InputError
from deploy.monitoring.progress import Progress, Totals
from deploy.runtime.base import Role, Runtime, awake_time

WINDOW_SECONDS = 4.0
MOSTLY_BUSY = 0.75
LEAST_GAIN = 0.25
"""New actors must bring this share of the throughput that they would in proportion."""
MOST_ACTORS = 256

log = logging.getLogger("flapx")


class Autoscaler:
    def __init__(
        self,
        runtime: Runtime,
        progress: Progress,
        room_for_actors: Callable[[int], int],
        check_scale: Callable[[int], None],
    ) -> None:
        """`room_for_actors` says how many more would fit, by the load since it was last called."""
        self._runtime = runtime
        self._progress = progress
        self._room_for_actors = room_for_actors
        self._check_scale = check_scale
        self._window: tuple[float, dict[Role, Totals]] | None = None
        self._before: tuple[int, float] | None = None
        """The actor count and the decisions per second before the last increase."""
        self.enabled = True

    def review(self) -> None:
        if not self.enabled:
            return
        actors, now = self._runtime.actors, awake_time()
        if not self._progress.trained or any(w.state != "running" for w in self._runtime.workers()):
            self._window = None
        elif self._window is None or now - self._window[0] >= WINDOW_SECONDS:
            room, window = self._room_for_actors(actors), self._window
            self._window = now, self._progress.stages.copy()
            if window is not None:
                self._decide(actors, room, now - window[0], window[1])

    def _decide(self, actors: int, room: int, seconds: float, start: dict[Role, Totals]) -> None:
        def busy_share(role: Role) -> float:
            end = self._progress.stages[role]
            busy, waiting = end.busy - start[role].busy, end.waiting - start[role].waiting
            return busy / (busy + waiting) if busy + waiting else 1.0

        if busy_share("actor") < MOSTLY_BUSY or busy_share("learner") > MOSTLY_BUSY:
            return
        rate = (self._progress.stages["actor"].items - start["actor"].items) / seconds
        if self._before is not None:
            earlier_actors, earlier_rate = self._before
            # The actors may share something that is itself the limit, such as one simulator.
            if rate < earlier_rate * (1 + LEAST_GAIN * (actors / earlier_actors - 1)):
                self._stop(f"staying at {actors} actors, since the last ones added little")
                return
        if rate and (wanted := min(actors + room, 2 * actors, MOST_ACTORS)) > actors:
            try:
                self._check_scale(wanted)
            except InputError:
                self._stop(f"staying at {actors} actors, since memory is short for more")
                return
            self._before = actors, rate
            self._runtime.scale(wanted)
            log.info("the learner is waiting for the actors, so there are now %d of them", wanted)

    def _stop(self, why: str) -> None:
        self.enabled = False
        log.info("%s", why)
