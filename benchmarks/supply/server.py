"""A replay server on Ray, alone on one core. Everything else shares the other cores."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil
import ray

from actors.envs import env_spec
from common.config import Config
from common.messages import Counts
from common.reports import ReplayReport
from deploy.runtime.ray.actors import ReplayProxy
from deploy.runtime.ray.runtime import RemoteReplayActor
from deploy.runtime.ray.supervisor import POLL_SECONDS

ITS_CORE, *OTHER_CORES = sorted(os.sched_getaffinity(0))


def pin(process: psutil.Process, cores: list[int]) -> None:
    for thread in process.threads():
        with suppress(ProcessLookupError):
            os.sched_setaffinity(thread.id, cores)


class PinnedServer:
    def __init__(self, config: Config) -> None:
        self.proxy = ReplayProxy()
        self.proxy.replay_actor = RemoteReplayActor.remote(
            config, env_spec(config), 0, Counts(), None
        )
        self.process = psutil.Process(ray.get(self.proxy.replay_actor.poll.remote()).pid)
        pin(self.process, [ITS_CORE])
        pin(psutil.Process(), OTHER_CORES)
        self.report: ReplayReport | None = None

    @property
    def cpu_seconds(self) -> float:
        return sum(self.process.cpu_times()[:2])

    @contextmanager
    def polled(self) -> Iterator[None]:
        """As a driver would; the server ends with it."""
        over = threading.Event()

        def poll() -> None:
            while not over.is_set():
                self.report = ray.get(self.proxy.replay_actor.poll.remote()).worker_report.report
                time.sleep(POLL_SECONDS)

        poller = threading.Thread(target=poll)
        poller.start()
        try:
            yield
        finally:
            over.set()
            poller.join()
            ray.kill(self.proxy.replay_actor)
