"""The driver's loop: let the workers work, then show and save what they did."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field

from common.config import Config
from deploy.clock import AwakeClock
from deploy.reception import Reception
from deploy.run.claim import Claim
from deploy.run.saver import Saver
from deploy.runtime import Heartbeat, Runtime, can_train
from deploy.signals import StopSignal
from deploy.watch.observer import Observer
from deploy.watch.progress import Progress

HISTORY_SECONDS = 1.0

log = logging.getLogger("flapx")


def budget_spent(config: Config, progress: Progress) -> bool:
    out_of_time = config.minutes is not None and progress.seconds >= 60 * config.minutes
    return out_of_time or (config.frames is not None and progress.counts.frames >= config.frames)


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
        return budget_spent(self.config, self.progress)

    def run(self) -> None:
        state = "failed"
        self._absorb([])
        try:
            self.runtime.start(self.saver)
            self._absorb([])  # or the time that starting took would count as training
            self._train()
            self._wind_down()
            state = "finished" if self.finished else "stopped"
        except Exception:
            log.debug("the run failed", exc_info=True)
            self.saver.save_records()
            raise
        finally:
            self.observer.conclude(state)

    def _train(self) -> None:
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

    def _scale(self, actors: int) -> None:
        self.check_scale(actors)
        self.runtime.scale(actors)
        log.info("scaled to %d actors", actors)
        self.saver.remember_actors(actors)

    def _wind_down(self) -> None:
        self._absorb(self.runtime.halt())
        self.observer.refresh("saving")
        if self.progress.trained:
            self.progress.add_history_row()
            if not self.stop.requested:
                judged = self.runtime.judge_last(lambda: self.stop.requested)
                self.progress.absorb(judged, self.clock.now(), active=False)
            self.saver.save_final()
        self.saver.save_records()
        if self.progress.trained:
            self.saver.save_replay()

    def _absorb(self, heartbeats: list[Heartbeat]) -> None:
        self.progress.absorb(heartbeats, self.clock.now(), can_train(self.runtime.workers()))
