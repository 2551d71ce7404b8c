"""A launcher fits a run to the machines that it has, and opens a runtime on them."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol

from common.config import Config
from common.spec import Spec
from common.storage import Folder
from common.text import flapx_command
from deploy.runtime.base import KeyValueStore, Runtime
from deploy.runtime.process import flush_denormals
from deploy.runtime.ray.local_head import local_ray
from deploy.runtime.resources import (
    MOST_DEFAULT_ACTORS,
    MOST_DEFAULT_ACTORS_FOR_A_GPU,
    MOST_DEFAULT_THREADS,
    WORKER_BYTES,
    CpuLoad,
    Machine,
    estimate_memory,
    replay_bytes,
    require_memory,
    resolve,
)

CORES_BESIDE_A_GPU = 3  # These run the updates, batch preparation and the replay server.
IDLE_CORES_FOR_AN_ACTOR = 0.4  # One more actor can use what is left, even if it wants more.


class Launcher(Protocol):
    commands: tuple[str, str]
    """The commands that the user types to call flapx, and to train with this launcher."""
    cores: int | None
    """The machine's cores if all workers share one machine, else None."""

    def survey(self, config: Config) -> Machine:
        """Finds the machine that the learner will run on. It is called before `fit`."""

    def fit(self, config: Config, spec: Spec) -> Config:
        """Fills in the hardware-dependent settings, or raises if the run does not fit."""

    def check_scale(self, config: Config, spec: Spec, actors: int) -> None: ...

    def room_for_actors(self, actors: int) -> int:
        """Returns how many could join these, judging by the load since the last call."""

    def control_stores(self, run: Folder) -> list[KeyValueStore]: ...

    def open(self, config: Config, spec: Spec) -> AbstractContextManager[Runtime]: ...


class LocalLauncher:
    subcommand = "train"

    def __init__(self, join_ray: Callable[[], AbstractContextManager[None]] = local_ray) -> None:
        self._join_ray = join_ray
        self._machine = Machine.this_one()
        self._load = CpuLoad()
        flapx = flapx_command()
        self.commands = flapx, f"{flapx} {self.subcommand}"
        self.cores: int | None = self._machine.cores

    def survey(self, config: Config) -> Machine:
        return self._machine

    def fit(self, config: Config, spec: Spec) -> Config:
        cores = self._machine.cores
        if self._machine.device_for(config) == "cuda":
            memory_for = (self._machine.memory // 2 - replay_bytes(config, spec)) // WORKER_BYTES
            most = min(cores - CORES_BESIDE_A_GPU, memory_for, MOST_DEFAULT_ACTORS_FOR_A_GPU)
        else:
            most = min(cores // 3, MOST_DEFAULT_ACTORS)
        actors = config.actors or max(1, most)
        threads = min(max(1, (cores - actors) * 2 // 3), MOST_DEFAULT_THREADS)
        if threads == 1 < cores and _gains_from_the_actors_core(config):
            threads = 2
        self.check_scale(config, spec, actors)
        return resolve(config, self._machine, actors, threads)

    def check_scale(self, config: Config, spec: Spec, actors: int) -> None:
        work = estimate_memory(config, spec, actors)
        require_memory(self._machine, replay_bytes(config, spec), actors + 4, work)

    def room_for_actors(self, actors: int) -> int:
        used, idle = self._load.cores_used_and_idle()
        idle = min(idle, self._machine.cores - used)
        # The learner's and replay's work grows with the actors', so each is charged its share.
        return max(int(idle >= IDLE_CORES_FOR_AN_ACTOR), round(idle / max(used / actors, 0.01)))

    def control_stores(self, run: Folder) -> list[KeyValueStore]:
        return [run]

    @contextmanager
    def open(self, config: Config, spec: Spec) -> Iterator[Runtime]:
        with self._join_ray():
            from deploy.runtime.ray.placement import SharedCores
            from deploy.runtime.ray.runtime import RayRuntime

            with RayRuntime(config, spec, SharedCores(self.cores)) as runtime:
                yield runtime


class SerialLauncher(LocalLauncher):
    subcommand = "train --serial"

    def room_for_actors(self, actors: int) -> int:
        return 0

    def fit(self, config: Config, spec: Spec) -> Config:
        self.cores = 1
        self.check_scale(config, spec, actors=1)
        # The defaults ignore the core count, so that results are the same on every machine.
        return resolve(config, self._machine, actors=1, threads=1)

    def check_scale(self, config: Config, spec: Spec, actors: int) -> None:
        work = estimate_memory(config, spec, config.actors or 1)
        require_memory(self._machine, replay_bytes(config, spec), 1, work)

    @contextmanager
    def open(self, config: Config, spec: Spec) -> Iterator[Runtime]:
        from deploy.runtime.serial import SerialRuntime

        flush_denormals(True)
        try:
            yield SerialRuntime(config, spec)
        finally:
            flush_denormals(False)


def _gains_from_the_actors_core(config: Config) -> bool:
    """The Nature CNN's actors mostly wait. Yet in bf16, a second thread slows it down."""
    if config.network.kind != "nature-cnn":
        return False
    from common.networks import wants_bf16

    return not wants_bf16(config.learner.precision, "cpu")
