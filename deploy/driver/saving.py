"""Decides when each part of a run is saved, and saves it without holding up training."""

import logging
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from common.checkpoint import Kind
from common.config import Config
from common.reports import SavedLearner
from deploy.driver.periodic import PeriodicTask
from deploy.monitoring.progress import Progress
from deploy.run import run_info
from deploy.run.checkpoints import CheckpointWriter
from deploy.run.history import HISTORY
from deploy.run.lease import Lease
from deploy.run.log_file import LogFile
from deploy.run.replay_archive import ReplayArchive
from deploy.run.run_info import RunInfo
from deploy.runtime.base import Runtime, Unavailable

RECORDS_SECONDS = 10
LOCAL_CHECK_SECONDS = 1  # A local run directory is checked this often for lost files.
REPLAY_OVERDUE_SECONDS = 300

log = logging.getLogger("flapx")


class Saver:
    def __init__(
        self,
        config: Config,
        lease: Lease,
        stored: RunInfo,
        log_file: LogFile,
        progress: Progress,
        runtime: Runtime,
        learner_state: SavedLearner | None,
    ) -> None:
        self._config = config
        self._run = lease.folder
        self._log_file = log_file
        self._progress = progress
        self._runtime = runtime
        self._archive = ReplayArchive(lease.folder, lease.start)
        self._saved_best = progress.best
        self._run_info = self._saved_run_info = stored
        self._files_were_lost = False
        self._checkpoint_frames, self._checkpoint_seconds = progress.counts.frames, progress.seconds
        self.learner_state = learner_state
        """The learner's state at the last checkpoint, even if writing that checkpoint failed."""
        self.checkpoints = CheckpointWriter(lease.folder, config, lease.start)

        # Saving replay can take long, so it has its own thread.
        executor, self._replay_executor = runtime.make_executor(), runtime.make_executor()
        self._checkpoint = PeriodicTask("checkpoint", executor, config.checkpoint.seconds)
        self._records = PeriodicTask("history", executor, RECORDS_SECONDS)
        seconds = LOCAL_CHECK_SECONDS if self._run.is_local else RECORDS_SECONDS
        self._check = PeriodicTask("settings", executor, seconds)
        self._replay = PeriodicTask(
            "replay", self._replay_executor, config.replay.save_seconds, REPLAY_OVERDUE_SECONDS
        )

    @property
    def failures(self) -> dict[str, int]:
        return {t.name: t.failures for t in (self._checkpoint, self._records, self._replay)}

    @property
    def has_checkpoint(self) -> bool:
        return self.checkpoints.inventory.saved_at is not None

    def save_what_is_due(self) -> None:
        if self._check.is_due():
            self._check.begin(self._find_lost_files)
        if self._files_were_lost and self._checkpoint.idle and self._replay.idle:
            self._files_were_lost = False
            self._begin_checkpoint("periodic")
            self._begin_records()
            self._begin_replay()
        frames, every = self._progress.counts.frames, self._config.checkpoint.frames
        by_frames = every and frames // every > self._checkpoint_frames // every
        seconds, growth = self._progress.seconds, self._config.checkpoint.growth
        by_growth = growth and seconds > self._checkpoint_seconds * (1 + growth)
        due = self._checkpoint.is_due() or ((by_frames or by_growth) and self._checkpoint.idle)
        # A stalled run is not saved, since identical checkpoints would push out the older ones.
        if due and (frames != self._checkpoint_frames or self._checkpoint.error):
            self._checkpoint_frames, self._checkpoint_seconds = frames, seconds
            self._begin_checkpoint("periodic")
        rescaled = self._run_info is not self._saved_run_info and not self._records.error
        if self._records.is_due() or (rescaled and self._records.idle):
            self._begin_records()
        if self._replay.is_due() and self._checkpoint.idle:
            self._begin_replay()

    def remember_actors(self, actors: int) -> None:
        self._run_info = self._run_info.model_copy(update={"scaled_to": actors})

    def save_final(self, meanwhile: Callable[[], object]) -> Exception | None:
        """Saves the checkpoint first, in case time is short, and returns its error or None."""
        self._checkpoint.wait(meanwhile)
        self._check.begin(self._find_lost_files)
        self._begin_checkpoint("final")
        self._checkpoint.wait(meanwhile)
        # The rest can be saved without a learner, but failing storage would only delay the exit.
        if isinstance(self._checkpoint.error, Unavailable | None):
            self.save_records(meanwhile)
            self._begin_replay()
            self._replay.wait(meanwhile)
        return self._checkpoint.error

    def save_records(self, meanwhile: Callable[[], object]) -> None:
        self._check.begin(self._find_lost_files)
        self._begin_records()
        self._records.wait(meanwhile)

    def _find_lost_files(self) -> None:
        """Schedules a full save if the run's files have been moved or deleted."""
        had_checkpoint, kinds = self.has_checkpoint, self.checkpoints.forget_missing()
        if "best" not in kinds:
            self._saved_best = None
        if not run_info.exists(self._run) or (had_checkpoint and not self.has_checkpoint):
            log.warning("files of %s were moved or deleted; saving the run there anew", self._run)
            self._files_were_lost = True
            run_info.write(self._run, self._run_info, self._config)

    def _begin_checkpoint(self, kind: Kind) -> None:
        seconds, counts = self._progress.seconds, self._progress.counts
        history = self._progress.history.encode()

        def save() -> None:
            self.learner_state = self._runtime.learner_state()
            name = self.checkpoints.save(kind, seconds, counts, self.learner_state, history)
            log.debug("saved checkpoint %s at %d frames", name, counts.frames)

        self._checkpoint.begin(save)

    def _begin_records(self) -> None:
        seconds, counts, best = self._progress.seconds, self._progress.counts, self._progress.best
        history = self._progress.history.encode()

        def save() -> None:
            if best is not None and best is not self._saved_best:
                self.checkpoints.save_best(best, seconds, counts)
                self._saved_best = best
            if (stored := self._run_info) is not self._saved_run_info:
                run_info.write(self._run, stored, self._config)
                self._saved_run_info = stored
            self._log_file.save()
            self._run.write(HISTORY, history)

        self._records.begin(save)

    def _begin_replay(self) -> None:
        if self._config.replay.save:
            save = partial(self._archive.save, self._runtime.export_replay)
            self._replay.begin(save)

    def restore_replay(self, take_page: Callable[[bytes], object]) -> Future[None]:
        def restore() -> None:
            pages = 0
            try:
                pages = self._archive.restore(take_page) if self._config.replay.save else 0
            except Unavailable:  # The new replay actor has already died.
                return
            except OSError as error:
                log.warning("could not read the saved replay: %s", error)
            if not pages and self._progress.counts.decisions:
                log.info("without a saved replay, it refills before learning goes on")

        return self._replay_executor.submit(restore)
