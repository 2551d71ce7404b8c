"""Decides where each worker may run, on one machine or on a cluster, as Ray actor options."""

import logging
from typing import Any, Protocol

import ray
from ray._private.state import available_resources_per_node
from ray.util import placement_group, placement_group_table, remove_placement_group
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from common.config import Config
from common.errors import FlapxError
from deploy.runtime.base import WorkerId, awake_time

NODE_ID = "ray.io/node-id"
START_SECONDS = 60.0
PREFERENCE_SECONDS = 2.0
MOVE_SECONDS = 10.0  # To make room for the learner on another node, the actors must end first.
AVOID_SECONDS = 70.0  # By then, Ray has declared dead a node that is cut off.
QUIET_SECONDS = 3.0
ACTOR_QUIET_SECONDS = 15.0  # An actor with room also counts as pending until its process starts.
log = logging.getLogger("flapx")


class Placement(Protocol):
    cores: int | None
    """The machine's cores if all workers share one machine, else None."""
    start_seconds: float
    """How long a worker that has room may take to come up."""

    def has_room_for_learner(self) -> bool: ...

    def avoid(self, node: str) -> None:
        """Keeps workers off a node that has gone silent, without waiting for Ray to miss it."""

    def options(self, worker: WorkerId, pending: set[WorkerId]) -> dict[str, Any]:
        """Returns Ray actor options. `pending` holds the workers launched but not yet placed."""

    def review(self, actors: int, pending: set[WorkerId]) -> bool:
        """Returns whether some workers lack room. It warns, or raises if the run cannot start."""


class SharedCores:
    """Placement on one machine, which reserves nothing: the rate limiter shares out the cores."""

    def __init__(self, cores: int | None) -> None:
        self.cores = cores
        self.start_seconds = START_SECONDS

    def has_room_for_learner(self) -> bool:
        return True

    def avoid(self, node: str) -> None:
        pass

    def options(self, worker: WorkerId, pending: set[WorkerId]) -> dict[str, Any]:
        return {"num_cpus": 0}

    def review(self, actors: int, pending: set[WorkerId]) -> bool:
        return False


class ReservedCores:
    """Placement on a cluster. A placement group keeps the learner's share from waiting actors
    during a restart. Replay and the evaluator join the learner, and actors go elsewhere."""

    cores: int | None = None

    def __init__(self, config: Config, preferred_node: str | None) -> None:
        self._config = config.cluster
        # A node may first have to install the job's packages.
        self.start_seconds = max(START_SECONDS, config.cluster.wait_seconds)
        self._cpus, self._gpus = config.learner.cpus, int(config.learner.device == "cuda")
        self._bundle = {"CPU": self._cpus, "GPU": self._gpus}
        self._reserve(preferred_node, PREFERENCE_SECONDS)
        self._avoided_until: dict[str, float] = {}
        self._learner_node: str | None = None
        self._shortage: tuple[str, float] | None = None
        """A description of the unmet need and the time when it began, or None."""
        self._warned = self._had_actors = False

    def has_room_for_learner(self) -> bool:
        group = placement_group_table(self._group)
        self._learner_node = group["bundles_to_node_id"][0] if group["state"] == "CREATED" else None
        if self._learner_node is None and awake_time() > self._preferred_until:
            remove_placement_group(self._group)
            self._reserve()
        return self._learner_node is not None

    def avoid(self, node: str) -> None:
        self._avoided_until[node] = awake_time() + AVOID_SECONDS
        has_another_home = any(
            all(other["Resources"].get(name, 0) >= need for name, need in self._bundle.items())
            for other in ray.nodes()
            if other["Alive"] and other["NodeID"] not in self._avoided
        )
        if node == self._learner_node and has_another_home:
            remove_placement_group(self._group)
            self._reserve(_none_of(self._avoided), MOVE_SECONDS)

    @property
    def _avoided(self) -> set[str]:
        return {node for node, until in self._avoided_until.items() if awake_time() < until}

    def _reserve(self, nodes: str | None = None, seconds: float = 0) -> None:
        """Reserves the learner's share. `nodes` is binding, so it is dropped after `seconds`."""
        selector = None if nodes is None else [{NODE_ID: nodes}]
        self._group = placement_group([self._bundle], "STRICT_PACK", bundle_label_selector=selector)
        self._preferred_until = float("inf") if nodes is None else awake_time() + seconds

    def options(self, worker: WorkerId, pending: set[WorkerId]) -> dict[str, Any]:
        with_learner = PlacementGroupSchedulingStrategy(self._group, 0)
        if worker.role == "learner":
            return {
                "num_cpus": self._cpus,
                "num_gpus": self._gpus,
                "scheduling_strategy": with_learner,
            }
        if worker.role == "evaluator" or (
            worker.role == "replay" and self._config.replay_with_learner
        ):
            return {"num_cpus": 0, "scheduling_strategy": with_learner}
        cpus = self._config.actor_cpus if worker.role == "actor" else 0
        options: dict[str, Any] = {"num_cpus": cpus, "scheduling_strategy": "SPREAD"}
        free_cpus, waiting = free_cpus_by_node(), sum(other.role == "actor" for other in pending)
        for excluded in filter(None, (self._avoided | {str(self._learner_node)}, self._avoided)):
            others = [free for node, free in free_cpus.items() if node not in excluded]
            room = sum(free // cpus for free in others) if cpus else float("inf") if others else 0
            if room > waiting:
                # An autoscaler sees a label selector's demand, but not node affinity's.
                options["label_selector"] = {NODE_ID: _none_of(excluded)}
                options["fallback_strategy"] = [{"label_selector": {}}]
                break
        return options

    def review(self, actors: int, pending: set[WorkerId]) -> bool:
        waiting, now = sum(worker.role == "actor" for worker in pending), awake_time()
        self._had_actors |= self._learner_node is not None and waiting < actors
        if self._learner_node is None:
            need = f"the learner needs {self._cpus} CPU{' and 1 GPU' * self._gpus} on one node"
            need += " (or --learner.device cpu)" * self._gpus
        elif waiting and ray.available_resources().get("CPU", 0) < self._config.actor_cpus:
            need = f"{waiting} of {actors} actors need {self._config.actor_cpus:g} CPU each"
        else:
            self._shortage = None
            return False
        if self._shortage is None or self._shortage[0] != need:
            self._shortage, self._warned = (need, now), False
        # A run continues with only some of its actors, and pauses if it has lost them all.
        fatal = self._learner_node is None or not self._had_actors
        waited, patience = now - self._shortage[1], self._config.wait_seconds
        if fatal and waited > patience:
            raise FlapxError(f"{need}, but {describe_cluster()}; gave up after {patience:g} s")
        if (
            waited > (ACTOR_QUIET_SECONDS if self._learner_node else QUIET_SECONDS)
            and not self._warned
        ):
            self._warned = True
            limit = f" for up to {patience:g} s" * fatal
            log.warning("%s, but %s; waiting%s for it to grow", need, describe_cluster(), limit)
        return True


def _none_of(nodes: set[str]) -> str:
    return f"!in({','.join(sorted(nodes))})"


def free_cpus_by_node() -> dict[str, float]:
    """Uses a private Ray API, since the public ones do not give the free CPUs of each node."""
    return {node: free.get("CPU", 0) for node, free in available_resources_per_node().items()}


def describe_cluster() -> str:
    total, free = ray.cluster_resources(), ray.available_resources()
    sizes = [node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"]]
    cpus, gpus = (f"{free.get(r, 0):g} of {total.get(r, 0):g} {r}" for r in ("CPU", "GPU"))
    return f"the cluster has {cpus} and {gpus} free, and its largest node has {max(sizes):g} CPU"
