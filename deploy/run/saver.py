"""Decides when each part of a run is saved, and saves it without holding training up."""

import logging
from collections.abc import Callable
from concurrent.futures import Executor, Future, wait
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any

from common.checkpoint import HISTORY, Kind
from common.config import Config
from common.errors import FlapxError
from common.messages import Counts
from common.reports import Best
from common.skill import Skill
from deploy.run.checkpoints import CheckpointWriter
from deploy.run.claim import Claim, ClaimLost
from deploy.run.log_file import LogFile
from deploy.run.replay_archive import ReplayArchive
from deploy.runtime import Runtime, Unavailable
from deploy.watch.progress import Progress

RECORDS_SECONDS = 10
RETRY_SECONDS = 5

log = logging.getLogger("flapx")


class Chore:
    """One kind of write, of which at most one is under way. A failure is told, and survived."""

    def __init__(self, name: str, executor: Executor, interval: float, now: float) -> None:
        self.name = name
        self.failures = 0
        self.error: Exception | None = None
        """Of the last try."""
        self._executor = executor
        self._interval = interval or float("inf")
        self._last_begun = now
        self._call: Future[None] | None = None

    @property
    def idle(self) -> bool:
        return self._call is None or self._call.done()

    def is_due(self, now: float) -> bool:
        pause = min(self._interval, RETRY_SECONDS) if self.error else self._interval
        return self.idle and now - self._last_begun >= pause

    def begin(self, now: float, work: Callable[[], object]) -> None:
        self._last_begun = now
        self._call = self._executor.submit(self._attempt, work)

    def wait(self) -> None:
        wait([self._call] if self._call else [])

    def _attempt(self, work: Callable[[], object]) -> None:
        try:
            work()
        except (Unavailable, ClaimLost) as error:  # told by the supervisor, or by the driver
            self.error = error
        except Exception as error:  # each kind of storage has errors of its own
            if str(error) != str(self.error) and not self.failures & (self.failures - 1):
                log.warning("could not save the %s: %s", self.name, error)
            self.failures += 1
            self.error = error
        else:
            self.error = None


class Saver:
    """Also what new workers start from, since that is whatever was saved last."""

    def __init__(
        self,
        config: Config,
        claim: Claim,
        log_file: LogFile,
        progress: Progress,
        runtime: Runtime,
        learner_state: dict[str, Any] | None,
    ) -> None:
        self._config = config
        self._run = claim.folder
        self._log_file = log_file
        self._progress = progress
        self._runtime = runtime
        self._archive = ReplayArchive(claim.folder)
        self._incarnations = count(claim.start << 32)
        self._saved_best: Best | None = None
        self._checkpoint_frames = progress.counts.frames
        self.learner_state = learner_state
        self.checkpoints = CheckpointWriter(claim.folder, config, claim.start)

        # Replay can take long, so it has a thread of its own.
        small, self._replay_executor = runtime.make_executor(), runtime.make_executor()
        now = progress.seconds
        self._checkpoint = Chore("checkpoint", small, config.checkpoint.seconds, now)
        self._records = Chore("history", small, RECORDS_SECONDS, now)
        self._replay = Chore("replay", self._replay_executor, config.replay.save_seconds, now)

    @property
    def failures(self) -> dict[str, int]:
        return {c.name: c.failures for c in (self._checkpoint, self._records, self._replay)}

    def save_what_is_due(self) -> None:
        now, frames = self._progress.seconds, self._progress.counts.frames
        every = self._config.checkpoint.frames
        by_frames = every and frames // every > self._checkpoint_frames // every
        if self._checkpoint.is_due(now) or (by_frames and self._checkpoint.idle):
            self._checkpoint_frames = frames
            self._begin_checkpoint("periodic")
        if self._records.is_due(now):
            self._begin_records()
        if self._replay.is_due(now) and self._checkpoint.idle:
            self._begin_replay()

    def save_final(self) -> None:
        """The weights come first, in case there is little time."""
        self._checkpoint.wait()
        self._begin_checkpoint("final")
        self._checkpoint.wait()
        if isinstance(self._checkpoint.error, Unavailable):
            log.warning("the learner is not running, so the last checkpoint stands")
        elif self._checkpoint.error is not None:
            raise FlapxError(f"could not save the final checkpoint: {self._checkpoint.error}")

    def save_replay(self) -> None:
        self._begin_replay()
        self._replay.wait()

    def save_records(self) -> None:
        self._begin_records()
        self._records.wait()

    def _begin_checkpoint(self, kind: Kind) -> None:
        seconds, counts = self._progress.seconds, self._progress.counts
        history = self._progress.history.encode()

        def save() -> None:
            self.learner_state = self._runtime.learner_state()
            name = self.checkpoints.save(kind, seconds, counts, self.learner_state, history)
            log.debug("saved checkpoint %s at %d frames", name, counts.frames)

        self._checkpoint.begin(seconds, save)

    def _begin_records(self) -> None:
        seconds, counts, best = self._progress.seconds, self._progress.counts, self._progress.best
        history = self._progress.history.encode()

        def save() -> None:
            if best is not None and best is not self._saved_best:
                self.checkpoints.save_best(best, seconds, counts)
                self._saved_best = best
            self._log_file.save()
            self._run.write(HISTORY, history)

        self._records.begin(seconds, save)

    def _begin_replay(self) -> None:
        if self._config.replay.save:
            save = partial(self._archive.save, self._runtime.export_replay)
            self._replay.begin(self._progress.seconds, save)

    # What new workers start from.

    @property
    def counts(self) -> Counts:
        return self._progress.counts

    @property
    def record(self) -> Skill | None:
        return self._progress.record

    def next_incarnation(self) -> int:
        return next(self._incarnations)

    def restore_replay(self, take_page: Callable[[bytes], object]) -> Future[None]:
        def restore() -> None:
            pages = 0
            with suppress(Unavailable):
                pages = self._archive.restore(take_page) if self._config.replay.save else 0
            if not pages and self.counts.decisions:
                log.info("no replay is saved, so it refills before learning goes on")

        return self._replay_executor.submit(restore)
