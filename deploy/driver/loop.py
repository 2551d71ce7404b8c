"""The driver's loop, which advances the workers, then reports and saves their progress."""

import logging
import os
import sys
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from itertools import count

from common.config import Config
from common.errors import Diverged, EnvHang, FlapxError
from common.messages import Counts
from common.reports import Best, SavedLearner
from deploy.driver.autoscaling import Autoscaler
from deploy.driver.reporting import ControlServer, StatusReporter
from deploy.driver.saving import Saver
from deploy.driver.signals import StopSignal, Watchdog
from deploy.monitoring.progress import Progress
from deploy.run.lease import Lease, LeaseLost
from deploy.runtime.base import Runtime, Unavailable, WorkerReport, awake_time, can_train
from deploy.runtime.process import HeapTrimmer

HISTORY_SECONDS = 1.0
# The last evaluation may take the evaluator's share of the training time, within these limits.
LEAST_EVALUATION_SECONDS, MOST_EVALUATION_SECONDS = 30, 300
# The evaluator is far behind if both this time and this share of the training are unjudged.
UNJUDGED_SECONDS, UNJUDGED_SHARE = 60, 0.25

log = logging.getLogger("flapx")


@dataclass
class Driver:
    """Runs one start of a run, from launching its workers to the final evaluation."""

    config: Config
    lease: Lease
    runtime: Runtime
    progress: Progress
    saver: Saver
    reporter: StatusReporter
    control: ControlServer
    stop: StopSignal
    check_scale: Callable[[int], None]
    autoscaler: Autoscaler

    @property
    def finished(self) -> bool:
        return self.progress.has_spent(self.config)

    def run(self) -> None:
        state = "failed"
        self._absorb([])
        try:
            with Watchdog(self.config.actor.hang_seconds, self._should_stop, self._save_and_exit):
                self._train_and_save()
                if self.finished and self.progress.trained:
                    self._evaluate_final_weights(self._last_round_seconds(), self._should_stop)
            if not self.finished and self._evaluator_is_far_behind():
                self._evaluate_after_stop()
            state = "finished" if self.finished else "stopped"
        except Exception:
            log.debug("the run failed", exc_info=True)
            self.saver.save_records(self.reporter.refresh)
            raise
        finally:
            self.reporter.conclude(state)

    def _train_and_save(self) -> None:
        try:
            self.runtime.start(RunStartState(self.lease.start, self.progress, self.saver))
            self._absorb([], active=False)  # Start-up does not count as training time.
            self._train()
        except Diverged, LeaseLost:
            raise
        except Exception as error:
            self._absorb([], active=False)
            if not (isinstance(error, EnvHang) and self.stop.requested):
                with suppress(FlapxError):  # Save the learner's state if it is still undamaged.
                    self._save_final()
                raise
            log.warning("%s", error)
        self._save_final()

    def _train(self) -> None:
        heap = HeapTrimmer()
        next_row = self.progress.seconds + HISTORY_SECONDS
        while not (self.finished or self.stop.requested):
            self._absorb(self.runtime.advance())
            if self.lease.lost:
                raise self.lease.lost
            if self.progress.seconds >= next_row:
                next_row = self.progress.seconds + HISTORY_SECONDS
                self.progress.add_history_row()
            self.control.serve(self._scale)
            self.autoscaler.review()
            self.saver.save_what_is_due()
            self.reporter.refresh()
            heap.trim_if_due()

    def _scale(self, actors: int) -> None:
        self.check_scale(actors)
        self.runtime.scale(actors)
        self.autoscaler.enabled = False
        log.info("scaled to %d actors", actors)
        self.saver.remember_actors(actors)

    def _save_final(self) -> None:
        self.reporter.saving = True
        self._absorb(self.runtime.halt())
        if not self.progress.trained:
            return
        self.progress.add_history_row()
        error = self.saver.save_final(self.reporter.refresh)
        if isinstance(error, Unavailable) and self.saver.has_checkpoint and not self.finished:
            log.warning("the learner is not running, so the last checkpoint stands")
        elif error is not None:
            nothing = ", and there is no earlier one" * (not self.saver.has_checkpoint)
            raise FlapxError(f"could not save the final checkpoint: {error}{nothing}")

    def _last_round_seconds(self) -> float:
        if self._evaluator_is_far_behind():  # Giving up would leave an early agent as the best.
            return MOST_EVALUATION_SECONDS
        share = self.config.evaluator.share * self.progress.seconds
        return min(max(LEAST_EVALUATION_SECONDS, share), MOST_EVALUATION_SECONDS)

    def _evaluator_is_far_behind(self) -> bool:
        """With long episodes a round takes minutes, so the best agent may be a very early one."""
        judged, updates = self.progress.history["evaluations"].rows, self.progress.learner.updates
        if not (self.config.evaluator.share and self.progress.trained and updates):
            return False
        share = 1 - judged["updates"].max(initial=0) / updates
        return share > UNJUDGED_SHARE and share * self.progress.seconds > UNJUDGED_SECONDS

    def _evaluate_after_stop(self) -> None:
        seconds = LEAST_EVALUATION_SECONDS
        watchdog = Watchdog(self.config.actor.hang_seconds, lambda: False, self._save_and_exit)
        with suppress(KeyboardInterrupt), watchdog:
            self._evaluate_final_weights(seconds, lambda: False)

    def _evaluate_final_weights(self, seconds: float, should_stop: Callable[[], bool]) -> None:
        """Runs after the final save, so that a failure here loses no training."""

        def refresh_and_ask_whether_to_stop() -> bool:
            self.reporter.refresh()
            return should_stop()

        if self._evaluator_is_far_behind():
            log.info("saved; judging the final weights for up to %d s (Ctrl-C skips this)", seconds)
        try:
            if not self.runtime.evaluate_final(seconds, refresh_and_ask_whether_to_stop):
                why = "the run was stopped" if should_stop() else f"{seconds:.0f} s passed"
                log.warning("the final weights are saved, but %s before they were judged", why)
        except (EnvHang, Unavailable) as error:
            log.warning("the final weights are saved, but were not judged: %s", error)
        except FlapxError as error:
            raise type(error)(
                f"the run is saved, but its last evaluation failed: {error}"
            ) from error
        self._absorb(self.runtime.last_evaluations(), active=False)
        self.saver.save_records(self.reporter.refresh)

    def _should_stop(self) -> bool:
        return self.stop.requested

    def _save_and_exit(self, reason: str) -> None:
        """Exits from the watchdog's thread, since the stuck main thread cannot raise an error."""
        try:
            if not self.reporter.saving:
                self._absorb([], active=False)
                self._save_final()
            self.reporter.conclude("failed")
        finally:
            saved = "; --resume goes on from the last checkpoint" * self.saver.has_checkpoint
            print(f"flapx: {self.config.env.id} {reason}{saved}", file=sys.stderr, flush=True)
            os._exit(1)

    def _absorb(self, reports: list[WorkerReport], active: bool = True) -> None:
        self.progress.absorb(reports, awake_time(), active and can_train(self.runtime.workers()))


class RunStartState:
    """The `StartState` that gives new workers the run's latest counts and saved state."""

    def __init__(self, start: int, progress: Progress, saver: Saver) -> None:
        self._progress = progress
        self._saver = saver
        # Seeds depend on the incarnation, so a start that saved nothing must not shift them.
        self._incarnations = count((1 if saver.learner_state is None else start) << 32)

    @property
    def counts(self) -> Counts:
        return self._progress.counts

    @property
    def best(self) -> Best | None:
        return self._progress.best

    @property
    def learner_state(self) -> SavedLearner | None:
        return self._saver.learner_state

    def next_incarnation(self) -> int:
        return next(self._incarnations)

    def restore_replay(self, take_page: Callable[[bytes], object]) -> Future[None]:
        return self._saver.restore_replay(take_page)
