"""The driver's loop: let the workers work, then show and save what they did."""

import logging

from common.config import Config
from deploy.clock import AwakeClock
from deploy.run.claim import Claim
from deploy.run.saver import Saver
from deploy.runtime import Heartbeat, Runtime
from deploy.signals import StopSignal
from deploy.watch.observer import Observer
from deploy.watch.progress import Progress

HISTORY_SECONDS = 1.0

log = logging.getLogger("flapx")


def budget_spent(config: Config, seconds: float, frames: int) -> bool:
    out_of_time = config.minutes is not None and seconds >= 60 * config.minutes
    return out_of_time or (config.frames is not None and frames >= config.frames)


class Driver:
    def __init__(
        self,
        config: Config,
        claim: Claim,
        runtime: Runtime,
        progress: Progress,
        saver: Saver,
        observer: Observer,
        stop: StopSignal,
    ) -> None:
        self._config = config
        self._claim = claim
        self._runtime = runtime
        self._progress = progress
        self._saver = saver
        self._observer = observer
        self._stop = stop
        self._clock = AwakeClock()

    @property
    def finished(self) -> bool:
        return budget_spent(self._config, self._progress.seconds, self._progress.counts.frames)

    def run(self) -> None:
        state = "failed"
        self._absorb([])
        try:
            self._runtime.start(self._saver)
            self._absorb([])  # or the time that starting took would count as training
            self._train()
            self._wind_down()
            state = "finished" if self.finished else "stopped"
        except Exception:
            log.debug("the run failed", exc_info=True)
            raise
        finally:
            self._saver.save_records()
            self._observer.conclude(state)

    def _train(self) -> None:
        next_row = self._progress.seconds + HISTORY_SECONDS
        while not (self.finished or self._stop.requested):
            if self._claim.lost:
                raise self._claim.lost
            self._absorb(self._runtime.advance())
            if self._progress.seconds >= next_row:
                next_row = self._progress.seconds + HISTORY_SECONDS
                self._progress.add_history_row()
            self._saver.save_what_is_due()
            self._observer.refresh()

    def _wind_down(self) -> None:
        self._absorb(self._runtime.halt())
        self._progress.stop_clock()
        self._observer.refresh("saving")
        if not self._progress.trained:
            return
        self._progress.add_history_row()
        if not self._stop.requested:
            self._absorb(self._runtime.judge_last(lambda: self._stop.requested))
        self._saver.save_final()
        self._saver.save_records()
        self._saver.save_replay()

    def _absorb(self, heartbeats: list[Heartbeat]) -> None:
        self._progress.absorb(heartbeats, self._clock.now())
