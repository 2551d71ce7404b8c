"""Takes a run's status twice a second, and hands it to all who show it."""

import time

from common.config import Config
from common.storage import Folder
from deploy.run.saver import Chore, Saver
from deploy.runtime import ROLES, Role, Runtime, WorkerId
from deploy.watch.display import Display
from deploy.watch.metrics import Exporter
from deploy.watch.progress import Progress
from deploy.watch.status import FILE, Stage, Status, find_bottleneck

REFRESH_SECONDS = 0.5
FILE_SECONDS = 1.0


class Observer:
    def __init__(
        self,
        config: Config,
        run: Folder,
        runtime: Runtime,
        progress: Progress,
        saver: Saver,
        display: Display,
        exporter: Exporter,
    ) -> None:
        self._config = config
        self._run = run
        self._runtime = runtime
        self._progress = progress
        self._saver = saver
        self._display = display
        self._exporter = exporter
        self._file = Chore("status", runtime.make_executor(), FILE_SECONDS, now=0.0)
        self._refreshed = 0.0

    def refresh(self, state: str | None = None) -> None:
        now = time.monotonic()
        if state is None and now - self._refreshed < REFRESH_SECONDS:
            return
        self._refreshed = now
        status = self._exporter.status = self._status(state)
        self._display.show(status)
        if self._file.is_due(now):
            self._write(status)

    def conclude(self, state: str) -> None:
        self._exporter.status = self._status(state, alive=False)
        self._write(self._exporter.status)
        self._file.wait()

    def _write(self, status: Status) -> None:
        data = status.model_dump_json(indent=2).encode()
        self._file.begin(time.monotonic(), lambda: self._run.write(FILE, data))

    def _status(self, state: str | None, alive: bool = True) -> Status:
        progress, inventory = self._progress, self._saver.checkpoints.inventory
        workers = self._runtime.workers() if alive else []
        running = {WorkerId(w.role, w.number) for w in workers if w.state == "running"}
        if alive:
            progress.forget_actors_but(running)
        actors = sum(worker.role == "actor" for worker in running)
        stages = {role: self._stage(role) for role in ROLES}
        then, now = progress.window
        frames_per_second = (now.frames - then.frames) / (now.time - then.time or 1)
        inserted = now.stages["replay"].items - then.stages["replay"].items
        return Status(
            run=self._run.name,
            state=state or self._state(running, actors),
            seconds=progress.seconds,
            seconds_left=self._seconds_left(frames_per_second),
            **progress.counts._asdict(),
            **progress.learner._asdict(),
            frames_per_second=frames_per_second,
            replay_ratio=(now.samples - then.samples) / inserted if inserted else None,
            replay_transitions=progress.replay_transitions,
            replay_bytes=progress.replay_bytes,
            weight_lag=progress.weight_lag,
            epsilon=progress.epsilon,
            score=progress.recent_mean("score"),
            reward=progress.recent_mean("reward"),
            latest_skill=progress.latest_skill,
            best_skill=progress.best_skill,
            actors=actors,
            actors_wanted=self._config.actors or 1,
            bottleneck=find_bottleneck(stages) if alive else None,
            stages=stages,
            workers=workers,
            checkpoints=inventory.count,
            checkpoint_bytes=inventory.bytes,
            checkpoint_saved_at=inventory.saved_at,
            save_failures=self._saver.failures | {"status": self._file.failures},
            metrics_url=self._exporter.url,
        )

    def _stage(self, role: Role) -> Stage:
        first, last = self._progress.window
        then, now = first.stages[role], last.stages[role]
        busy, waiting = now.busy - then.busy, now.waiting - then.waiting
        return Stage(
            rate=(now.items - then.items) / (last.time - first.time or 1),
            waiting_share=waiting / (busy + waiting) if busy + waiting else None,
            items=now.items,
            busy_seconds=now.busy,
            waiting_seconds=now.waiting,
            restarts=self._runtime.restarts[role],
        )

    def _state(self, running: set[WorkerId], actors: int) -> str:
        if not self._progress.trained:
            return "starting"
        if not actors or not {WorkerId("learner"), WorkerId("replay")} <= running:
            return "paused"
        return "training" if self._progress.replay_is_ready else "filling"

    def _seconds_left(self, frames_per_second: float) -> float | None:
        estimates = []
        if self._config.minutes is not None:
            estimates.append(60 * self._config.minutes - self._progress.seconds)
        if self._config.frames is not None and frames_per_second:
            estimates.append(
                (self._config.frames - self._progress.counts.frames) / frames_per_second
            )
        return max(0, min(estimates)) if estimates else None
