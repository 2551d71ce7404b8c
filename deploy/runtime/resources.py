"""Fills in the settings that depend on the hardware, and refuses a run that cannot fit."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from math import ceil, prod
from pathlib import Path
from typing import NamedTuple, Self

import psutil

from actors.envs import task_for
from common import settings
from common.config import BAND_ROWS, Config
from common.errors import InputError
from common.messages import transition_dtype
from common.spec import Spec

MOST_DEFAULT_ACTORS = MOST_DEFAULT_THREADS = 4
MOST_DEFAULT_ACTORS_FOR_A_GPU = 16
WORKER_BYTES = 300 * 2**20  # a process that has loaded torch
PACKED_SHARE = {"uint8": 0.15, "float32": 1.0}  # of a frame's size, once compressed
LIGHT_NETWORKS = ("band-cnn", "mlp")
CGROUP, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")

FLOAT_BYTES = 4
LEARNER_COPIES = 16  # three networks and two moments, thrice over while they are saved; a gradient
PLAYER_COPIES = 2  # its network, and the next weights


def _own_groups(controller: str) -> Iterator[Path]:
    """This process's control groups and those above them, in cgroup v2 and v1."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else []:
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            yield from (CGROUP / controllers / each for each in (group, *group.parents))


def _container_limits(controller: str, *layouts: list[str]) -> Iterator[list[int]]:
    """The numbers of each limit that is set. A layout names the files that hold one limit."""
    for group, files in product(_own_groups(controller), layouts):
        with suppress(FileNotFoundError):
            words = " ".join((group / file).read_text() for file in files).split()
            if words[0].isdigit():  # no limit is "max", or -1
                yield [int(word) for word in words]


def usable_cores() -> int:
    quotas = _container_limits("cpu", ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"])
    return min([os.process_cpu_count() or 1, *(ceil(quota / period) for quota, period in quotas)])


def usable_memory() -> int:
    limits = _container_limits("memory", ["memory.max"], ["memory.limit_in_bytes"])
    return min([psutil.virtual_memory().total, *(limit for (limit,) in limits)])


@dataclass(frozen=True)
class Machine:
    cores: int
    memory: int
    has_gpu: bool
    """One that CUDA drives."""
    has_mps: bool = False

    @classmethod
    def this_one(cls) -> Self:
        import torch

        gpus = torch.cuda.is_available(), torch.backends.mps.is_available()
        return cls(usable_cores(), usable_memory(), *gpus)

    def device_for(self, config: Config) -> str:
        device = config.learner.device
        if device == "auto":
            return "cuda" if self.has_gpu else "cpu"
        if not {"cpu": True, "cuda": self.has_gpu, "mps": self.has_mps}[device]:
            raise InputError(
                f"learner.device: {device} was asked for, but there is no GPU that torch can use"
            )
        return device


def resolve(config: Config, machine: Machine, actors: int, threads: int) -> Config:
    """Takes the actor and thread counts to use unless the user has chosen."""
    device = machine.device_for(config)
    light = config.network.kind in LIGHT_NETWORKS and config.learner.batch_size <= 512
    if light or device != "cpu":
        threads = 1  # more would spend their time waiting for each other
    chosen = {
        "actors": config.actors or actors,
        "learner.threads": config.learner.threads or threads,
        "learner.device": device,
    }
    return settings.build(settings.as_layer(config), chosen)


def replay_bytes(config: Config, spec: Spec) -> int:
    """Once it is full: the server's packed frames and transitions, and the learner's too."""
    frame = spec.frame_bytes * (1 + PACKED_SHARE[spec.dtype])
    transition = frame + transition_dtype(config.env.stack).itemsize + 10
    return int(config.replay.capacity * transition) + spec.prepared_bytes(config)


class MemoryEstimate(NamedTuple):
    """In bytes."""

    networks: int = 0
    batch: int = 0
    games: int = 0


def network_size(config: Config, spec: Spec) -> tuple[int, int]:
    """Its dense layers' weights, and the activations of one sample; unknown for a user's own."""
    pixels, width = prod(spec.shape), config.network.width
    inputs, bands = pixels * config.env.stack, spec.shape[0] // BAND_ROWS * 16
    return {
        "mlp": ((inputs + width) * width, inputs + 2 * width),
        "band-cnn": ((bands + width) * width, inputs + 2 * bands + 4 * width),
        "small-cnn": (pixels // 2 * width, inputs + 2 * pixels + 3 * width),
        "nature-cnn": (pixels * 512, inputs + 4 * pixels + 1024),
    }.get(config.network.kind, (0, inputs))


def estimate_memory(config: Config, spec: Spec, actors: int) -> MemoryEstimate:
    """Of the learner, the evaluator and so many actors."""
    weights, activations = (FLOAT_BYTES * count for count in network_size(config, spec))
    env, judges = config.env, config.evaluator.share > 0
    game = 2 * env.stack * spec.frame_bytes + activations + task_for(env).env_bytes
    chunk = 2 * config.actor.chunk_decisions * spec.frame_bytes
    return MemoryEstimate(
        networks=weights * (LEARNER_COPIES + PLAYER_COPIES * (actors + judges)),
        batch=2 * activations * config.learner.batch_size,  # with their gradients
        games=actors * config.actor.games * (game + chunk) + judges * config.evaluator.games * game,
    )


def require_memory(machine: Machine, replay: int, processes: int, work: MemoryEstimate) -> None:
    def gigabytes(size: int) -> str:
        return f"{size / 1e9:,.1f} GB"

    needs = [
        (replay, "replay", "replay.capacity or learner.prefetch"),
        (work.networks, "networks", "network.width or env.size"),
        (work.batch, "an update", "learner.batch_size"),
        (work.games, "games", "actors, actor.games or evaluator.games"),
        (processes * WORKER_BYTES, f"{processes} process{'es' * (processes != 1)}", "actors"),
    ]
    if sum(size for size, _, _ in needs) > machine.memory:
        sizes = ", ".join(f"{gigabytes(size)} for {use}" for size, use, _ in needs if size >= 5e7)
        raise InputError(
            f"{max(needs)[2]}: this run needs {sizes}, "
            f"but there is {gigabytes(machine.memory)} of memory"
        )
