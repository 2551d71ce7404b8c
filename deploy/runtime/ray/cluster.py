"""Launches a run on a Ray cluster that the driver has already joined."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from common.config import Config
from common.errors import FlapxError, last_line
from common.spec import Spec
from common.storage import Folder
from deploy.runtime.base import KeyValueStore, Runtime
from deploy.runtime.ray.key_value_store import RayKeyValueStore
from deploy.runtime.ray.placement import ReservedCores
from deploy.runtime.ray.runtime import RayRuntime
from deploy.runtime.resources import (
    MOST_DEFAULT_ACTORS,
    MOST_DEFAULT_ACTORS_FOR_A_GPU,
    MOST_DEFAULT_THREADS,
    Machine,
    estimate_memory,
    replay_bytes,
    require_memory,
    resolve,
)

PROBE_SECONDS = 120


class ClusterLauncher:
    commands = "flapx", "ray job submit ... -- python -m deploy.cluster"
    cores: int | None = None

    def __init__(self) -> None:
        self._learner_node: str | None = None

    def survey(self, config: Config) -> Machine:
        node = choose_learner_node(ray.nodes(), config, ray.get_runtime_context().get_node_id())
        if node is None:  # A node may join later, so assume that it has the requested device.
            self._machine = Machine(cores=1, memory=0, has_gpu=config.learner.device == "cuda")
        else:
            self._learner_node, self._machine = node["NodeID"], _inspect(node)
        return self._machine

    def fit(self, config: Config, spec: Spec) -> Config:
        machine, self._actor_cpus = self._machine, config.cluster.actor_cpus or 1
        if self._learner_node is not None:
            work = estimate_memory(config, spec, actors=0)
            require_memory(machine, replay_bytes(config, spec), processes=3, work=work)
        on_gpu = machine.device_for(config) == "cuda"
        threads = config.learner.threads or min(max(1, machine.cores // 3), MOST_DEFAULT_THREADS)
        # Actors take half of the remaining CPUs, so that a second run also finds room.
        room = (
            (ray.cluster_resources().get("CPU", 0) - threads) / 2 / (config.cluster.actor_cpus or 1)
        )
        most = MOST_DEFAULT_ACTORS_FOR_A_GPU if on_gpu else MOST_DEFAULT_ACTORS
        return resolve(config, machine, min(max(1, int(room)), most), threads)

    def check_scale(self, config: Config, spec: Spec, actors: int) -> None:
        """Accepts any number, since actors without room wait for the cluster to grow."""

    def room_for_actors(self, actors: int) -> int:
        """Takes at most half of the free CPUs at a time."""
        return int(ray.available_resources().get("CPU", 0) / 2 / self._actor_cpus)

    def control_stores(self, run: Folder) -> list[KeyValueStore]:
        return [run, RayKeyValueStore.of(run, owner=True)]

    @contextmanager
    def open(self, config: Config, spec: Spec) -> Iterator[Runtime]:
        with RayRuntime(config, spec, ReservedCores(config, self._learner_node)) as runtime:
            yield runtime


def choose_learner_node(
    nodes: list[dict[str, Any]], config: Config, driver_node: str
) -> dict[str, Any] | None:
    """Prefers a GPU node, then the driver's (which the run needs anyway), then the largest."""
    device = config.learner.device

    def has(node: dict[str, Any], resource: str) -> float:
        return node["Resources"].get(resource, 0)

    def suits(node: dict[str, Any]) -> bool:
        enough_cpus = has(node, "CPU") >= config.learner.cpus
        return node["Alive"] and enough_cpus and (device != "cuda" or has(node, "GPU") >= 1)

    def preference(node: dict[str, Any]) -> tuple[bool, bool, float]:
        return (
            device != "cpu" and has(node, "GPU") >= 1,
            node["NodeID"] == driver_node,
            has(node, "memory"),
        )

    return max(filter(suits, nodes), key=preference, default=None)


def _inspect(node: dict[str, Any]) -> Machine:
    """Probes the node, since Ray knows neither its total memory nor if torch can use its GPU."""
    there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
    probe = ray.remote(num_cpus=0, max_calls=1, scheduling_strategy=there)(
        lambda: Machine.this_one()
    )
    try:
        machine: Machine = ray.get(probe.remote(), timeout=PROBE_SECONDS)
    except RayError as error:
        cause = last_line(error)
        raise FlapxError(
            f"flapx cannot run on node {node['NodeManagerAddress']}: {cause}"
        ) from error
    offers_gpu = node["Resources"].get("GPU", 0) >= 1
    problem = None
    if offers_gpu and not machine.has_gpu:
        problem = f"on {node['NodeManagerAddress']}, {machine.gpu_problem or 'it finds none'}"
    cores, has_gpu = int(node["Resources"]["CPU"]), offers_gpu and machine.has_gpu
    return replace(machine, cores=cores, has_gpu=has_gpu, gpu_problem=problem)
