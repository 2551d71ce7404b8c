"""The places where a run can take place."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Protocol

from common.config import Config
from common.spec import Spec
from deploy.machine import Machine, replay_bytes, require_memory, resolve
from deploy.runtime import Runtime

MOST_DEFAULT_ACTORS = MOST_DEFAULT_THREADS = 4


class Site(Protocol):
    command: str
    """How the user starts a run here."""

    def fit(self, config: Config, spec: Spec) -> Config:
        """Resolves what the config leaves open, or says what is needed and what there is."""

    def open(self, config: Config, spec: Spec) -> AbstractContextManager[Runtime]: ...


class OneProcess:
    command = "flapx train --serial"

    def fit(self, config: Config, spec: Spec) -> Config:
        machine = Machine.this_one()
        require_memory(machine, replay_bytes(config, spec), processes=1)
        # The defaults ignore the core count, or the result would depend on it.
        return resolve(config, machine, actors=1, threads=1)

    def open(self, config: Config, spec: Spec) -> AbstractContextManager[Runtime]:
        from deploy.serial import SerialRuntime

        return nullcontext(SerialRuntime(config, spec))


class ThisMachine:
    command = "flapx train"

    def fit(self, config: Config, spec: Spec) -> Config:
        machine = Machine.this_one()
        actors = config.actors or min(max(1, machine.cores // 3), MOST_DEFAULT_ACTORS)
        threads = min(max(1, (machine.cores - actors) * 2 // 3), MOST_DEFAULT_THREADS)
        require_memory(machine, replay_bytes(config, spec), processes=actors + 4)
        return resolve(config, machine, actors, threads)

    @contextmanager
    def open(self, config: Config, spec: Spec) -> Iterator[Runtime]:
        from deploy.on_ray.private_head import private_ray

        with private_ray():
            from deploy.on_ray.placement import SharedCores
            from deploy.on_ray.runtime import RayRuntime

            with RayRuntime(config, spec, SharedCores(config)) as runtime:
                yield runtime
