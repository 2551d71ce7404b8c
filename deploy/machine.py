"""Fills in the settings that depend on the hardware, and refuses a run that cannot fit."""

import os
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import Self

import psutil

from common import settings
from common.config import Config
from common.errors import InputError
from common.messages import transition_dtype
from common.plugins import is_own
from common.spec import Spec

WORKER_BYTES = 300 * 2**20  # a process that has loaded torch
PACKED_SHARE = {"uint8": 0.15, "float32": 1.0}  # of a frame's size, once compressed
LIGHT_NETWORKS = ("band-cnn", "mlp")
CGROUP = Path("/sys/fs/cgroup")


def _container_limit(*files: str) -> list[int]:
    """The numbers in the first of these control files that exists; none if it sets no limit."""
    for path in (CGROUP / file for file in files):
        if path.exists():
            words = path.read_text().split()
            return [int(word) for word in words] if words[0].isdigit() else []
    return []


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

        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        if quota := _container_limit("cpu.max"):
            cores = min(cores or 1, ceil(quota[0] / quota[1]))
        limits = _container_limit("memory.max", "memory/memory.limit_in_bytes")
        memory = min([psutil.virtual_memory().total, *limits])
        return cls(cores or 1, memory, torch.cuda.is_available(), torch.backends.mps.is_available())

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
    functions = config.network.kind, config.learner.target
    chosen = {
        "actors": config.actors or actors,
        "learner.threads": config.learner.threads or threads,
        "learner.device": device,
        # A recording would miss whatever a user's own function does in plain Python.
        "learner.record": config.learner.record and not any(map(is_own, functions)),
        "replay.band": config.band,
    }
    return settings.build(settings.as_layer(config), chosen)


def replay_bytes(config: Config, spec: Spec) -> int:
    """Once it is full: the server's packed frames and transitions, and the learner's too."""
    frame = spec.frame_bytes * (1 + PACKED_SHARE[spec.dtype])
    transition = frame + transition_dtype(config.env.stack).itemsize + 10
    return int(config.replay.capacity * transition) + spec.prepared_bytes(config)


def require_memory(machine: Machine, replay: int, processes: int) -> None:
    def gigabytes(size: int) -> str:
        return f"{size / 1e9:,.1f} GB"

    workers = processes * WORKER_BYTES
    if replay + workers > machine.memory:
        culprit = "replay.capacity or learner.prefetch" if replay > workers else "actors"
        raise InputError(
            f"{culprit}: this run needs "
            f"{gigabytes(replay)} for replay and {gigabytes(workers)} for {processes} processes, "
            f"but there is {gigabytes(machine.memory)} of memory"
        )
