"""Publishes a live run's status, and receives the requests of `flapx scale`."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial
from queue import SimpleQueue

from actors.envs import task_for
from common.config import Config
from common.errors import InputError
from deploy.driver.periodic import PeriodicTask
from deploy.driver.saving import Saver
from deploy.monitoring.control import ControlChannel
from deploy.monitoring.display import Display
from deploy.monitoring.progress import Progress
from deploy.monitoring.prometheus import Exporter
from deploy.monitoring.status import Stage, Status, find_bottleneck
from deploy.run.lease import LeaseHolder
from deploy.runtime.base import ROLES, KeyValueStore, Role, Runtime, WorkerId, WorkerInfo, can_train

REFRESH_SECONDS = 0.45
STALLED_SECONDS = 10.0
ANSWERS_KEPT = 16


@dataclass
class StatusReporter:
    """Builds the status twice a second for the display, Prometheus and `flapx status`."""

    run_name: str
    config: Config
    cores: int | None
    """The machine's cores if all workers share one machine, else None."""
    runtime: Runtime
    progress: Progress
    saver: Saver
    display: Display
    exporter: Exporter
    control: ControlServer
    saving: bool = False
    _driver: LeaseHolder = field(default_factory=LeaseHolder.this_process)
    _refreshed: float = 0.0

    def refresh(self) -> None:
        now = time.monotonic()
        if now - self._refreshed < REFRESH_SECONDS:
            return
        self._refreshed = now
        status = self.exporter.status = self._status(None)
        self.display.show(status)
        self.control.post(status)

    def conclude(self, state: str) -> None:
        self.exporter.status = self._status(state)
        self.control.post_last(self.exporter.status)

    def _status(self, ending: str | None) -> Status:
        alive = ending is None
        progress, inventory = self.progress, self.saver.checkpoints.inventory
        workers = self.runtime.workers() if alive else []
        running = {WorkerId(w.role, w.number) for w in workers if w.state == "running"}
        if alive:
            progress.forget_actors_but(running)
        actors = sum(worker.role == "actor" for worker in running)
        threads = self.config.learner.cpus
        stages = {role: self._stage(role) for role in ROLES}
        then, now = progress.window
        frames_per_second = (now.frames - then.frames) / (now.time - then.time or 1)
        inserted = now.stages["replay"].items - then.stages["replay"].items
        has_score = task_for(self.config.env).metric.episode_field == "score"
        return Status(
            run=self.run_name,
            env=self.config.env.id,
            written_at=time.time(),
            driver=self._driver,
            state=ending or self._state(workers),
            first_step_at=progress.first_step_at,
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
            score=progress.recent_mean("score") if has_score else None,
            reward=progress.recent_mean("reward"),
            latest_skill=progress.latest_skill.stored() if progress.latest_skill else None,
            best_skill=progress.best_skill.stored() if progress.best_skill else None,
            actors=actors,
            actors_wanted=self.runtime.actors,
            spare_cores=None if self.cores is None else self.cores - actors - threads,
            bottleneck=find_bottleneck(stages) if alive else None,
            stages=stages,
            workers=workers,
            checkpoints=inventory.count,
            checkpoint_bytes=inventory.bytes,
            checkpoint_saved_at=inventory.saved_at,
            save_failures=self.saver.failures | {"status": self.control.failures},
            metrics_url=self.exporter.url,
            answers=self.control.answers,
        )

    def _stage(self, role: Role) -> Stage:
        first, last = self.progress.window
        then, now = first.stages[role], last.stages[role]
        busy, waiting = now.busy - then.busy, now.waiting - then.waiting
        return Stage(
            rate=(now.items - then.items) / (last.time - first.time or 1),
            waiting_share=waiting / (busy + waiting) if busy + waiting else None,
            items=now.items,
            busy_seconds=now.busy,
            waiting_seconds=now.waiting,
            restarts=self.runtime.restarts[role],
        )

    def _state(self, workers: list[WorkerInfo]) -> str:
        if self.saving:
            return "saving"
        if not self.progress.trained:
            return "starting"
        if not can_train(workers) or self.progress.idle_seconds > STALLED_SECONDS:
            return "paused"
        return "training" if self.progress.replay_is_ready else "filling"

    def _seconds_left(self, frames_per_second: float) -> float | None:
        estimates = []
        if self.config.minutes is not None:
            estimates.append(60 * self.config.minutes - self.progress.seconds)
        if self.config.frames is not None and frames_per_second:
            estimates.append((self.config.frames - self.progress.counts.frames) / frames_per_second)
        return max(0, min(estimates)) if estimates else None


class ControlServer:
    """Posts the status in each store, and collects the requests to scale that it finds there."""

    def __init__(
        self, stores: Sequence[KeyValueStore], make_executor: Callable[[], Executor]
    ) -> None:
        channels = [ControlChannel(store) for store in stores]
        # Each store has its own thread, so that an unreachable one does not block the other.
        self._tasks = {
            channel: PeriodicTask("status", make_executor(), channel.seconds_between_posts)
            for channel in channels
        }
        self._requests: SimpleQueue[tuple[str, int]] = SimpleQueue()
        self._posted = False
        self.answers: dict[str, str | None] = {}
        """Maps each recent request's name to why it was refused, or to None if it was accepted."""

    @property
    def failures(self) -> int:
        return sum(task.failures for task in self._tasks.values())

    def post(self, status: Status) -> None:
        for channel, task in self._tasks.items():
            if task.is_due() or not self._posted:
                task.begin(partial(self._exchange, channel, status))
        self._posted = True

    def post_last(self, status: Status) -> None:
        for channel, task in self._tasks.items():
            task.begin(partial(channel.post, status))
        for task in self._tasks.values():
            task.wait()

    def serve(self, scale: Callable[[int], None]) -> None:
        while not self._requests.empty():
            name, actors = self._requests.get()
            refusal = None
            try:
                scale(actors)
            except InputError as error:
                refusal = str(error)
            self.answers = dict([*self.answers.items(), (name, refusal)][-ANSWERS_KEPT:])

    def _exchange(self, channel: ControlChannel, status: Status) -> None:
        for request in channel.collect().items():
            self._requests.put(request)
        channel.post(status)
