"""The driver's loop: let the workers work, then show and save what they did."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from common.config import Config
from common.errors import Diverged, FlapxError
from deploy.driving.clock import AwakeClock
from deploy.driving.observer import Observer
from deploy.driving.origins import RunOrigins
from deploy.driving.reception import Reception
from deploy.driving.saver import Saver
from deploy.driving.signals import StopSignal
from deploy.hosting.heap import HeapTrimmer
from deploy.run.claim import Claim, ClaimLost
from deploy.runtime import Heartbeat, Runtime, Unavailable, can_train
from deploy.watch.progress import Progress

HISTORY_SECONDS = 1.0

log = logging.getLogger("flapx")


@dataclass
class Driver:
    config: Config
    claim: Claim
    runtime: Runtime
    progress: Progress
    saver: Saver
    observer: Observer
    reception: Reception
    stop: StopSignal
    check_scale: Callable[[int], None]
    clock: AwakeClock = field(default_factory=AwakeClock)

    @property
    def finished(self) -> bool:
        return self.progress.has_spent(self.config)

    def run(self) -> None:
        state = "failed"
        self._absorb([])
        try:
            self.runtime.start(RunOrigins(self.claim.start, self.progress, self.saver))
            self._absorb([])  # or the time that starting took would count as training
            try:
                self._train()
            except Diverged, ClaimLost:
                raise
            except FlapxError:
                with suppress(FlapxError):  # keep what a sound learner holds
                    self._wind_down()
                raise
            self._wind_down()
            state = "finished" if self.finished else "stopped"
        except Exception:
            log.debug("the run failed", exc_info=True)
            self.saver.save_records(self.observer.refresh)
            raise
        finally:
            self.observer.conclude(state)

    def _train(self) -> None:
        heap = HeapTrimmer()
        next_row = self.progress.seconds + HISTORY_SECONDS
        while not (self.finished or self.stop.requested):
            self._absorb(self.runtime.advance())
            if self.claim.lost:
                raise self.claim.lost
            if self.progress.seconds >= next_row:
                next_row = self.progress.seconds + HISTORY_SECONDS
                self.progress.add_history_row()
            self.reception.serve(self._scale)
            self.saver.save_what_is_due()
            self.observer.refresh()
            heap.trim_if_due()

    def _scale(self, actors: int) -> None:
        self.check_scale(actors)
        self.runtime.scale(actors)
        log.info("scaled to %d actors", actors)
        self.saver.remember_actors(actors)

    def _wind_down(self) -> None:
        self.observer.saving = True
        self._absorb(self.runtime.halt())
        if not self.progress.trained:
            return
        self.progress.add_history_row()
        if self.finished:
            judged = self.runtime.judge_last(self._refresh_and_ask_whether_to_stop)
            self.progress.absorb(judged, self.clock.now(), active=False)
        error = self.saver.save_final(self.observer.refresh)
        if isinstance(error, Unavailable) and not self.finished:
            log.warning("the learner is not running, so the last checkpoint stands")
        elif error is not None:
            raise FlapxError(f"could not save the final checkpoint: {error}")

    def _refresh_and_ask_whether_to_stop(self) -> bool:
        self.observer.refresh()
        return self.stop.requested

    def _absorb(self, heartbeats: list[Heartbeat]) -> None:
        self.progress.absorb(heartbeats, self.clock.now(), can_train(self.runtime.workers()))
