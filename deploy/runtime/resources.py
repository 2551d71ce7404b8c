"""Measures the machine, fills in hardware-dependent settings, and refuses a run too large."""

import os
import shutil
import subprocess
import sys
import time
import warnings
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
WORKER_BYTES = 300 * 2**20  # This is the size of a process that has loaded torch.
# A frame compresses to this share of its size.
PACKED_SHARE = {"uint8": 0.15, "float32": 1.0, "float64": 1.0}
LIGHT_NETWORKS = ("band-cnn", "mlp")
CGROUP, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
DEVICES, GPU_FILES = Path("/dev"), ("nvidia*", "kfd", "dxg")  # NVIDIA, AMD, and any GPU under WSL
FLOAT_BYTES = 4
# The learner holds a gradient, plus three networks and two moments, tripled while it saves.
LEARNER_COPIES = 16
PLAYER_COPIES = 2  # An actor or evaluator holds its network and the next weights.


@dataclass(frozen=True)
class Machine:
    cores: int
    memory: int
    has_gpu: bool
    """Whether torch can use a CUDA GPU."""
    has_mps: bool = False
    gpu_problem: str | None = None
    """Why torch cannot use a GPU that the machine has."""

    @classmethod
    def this_one(cls) -> Self:
        size = usable_cores(), usable_memory()
        if not _may_have_gpu():  # This saves a driver the seconds of importing torch.
            return cls(*size, has_gpu=False)
        import torch

        with warnings.catch_warnings(record=True, action="always") as caught:
            has_gpu = torch.cuda.is_available()
        problem = None
        if not has_gpu and _has_nvidia_gpu():
            problem = "it found no driver library for CUDA"
            if torch.version.cuda is None:
                problem = f"torch {torch.__version__} was built without CUDA"
            elif caught:
                problem = str(caught[-1].message).partition(" (Triggered")[0]
        return cls(*size, has_gpu, torch.backends.mps.is_available(), problem)

    def device_for(self, config: Config) -> str:
        device = config.learner.device
        if self.gpu_problem and device in ("auto", "cuda"):
            raise InputError(
                f"learner.device: there is a GPU, but torch cannot use it: {self.gpu_problem}; "
                "to train on the CPU, give --learner.device cpu"
            )
        if device == "auto":
            return "cuda" if self.has_gpu else "cpu"
        if not {"cpu": True, "cuda": self.has_gpu, "mps": self.has_mps}[device]:
            raise InputError(
                f"learner.device: {device} was asked for, but there is no GPU that torch can use"
            )
        return device


def _may_have_gpu() -> bool:
    files = (file for pattern in GPU_FILES for file in DEVICES.glob(pattern))
    return sys.platform != "linux" or any(files) or shutil.which("nvidia-smi") is not None


def _has_nvidia_gpu() -> bool:
    """A GPU that the user has hidden does not count."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    for file in DEVICES.glob("nvidia[0-9]*"):
        with suppress(OSError), file.open("rb"):  # A scheduler may keep it for other jobs.
            return True
    with suppress(OSError):
        return b"GPU 0" in subprocess.run(["nvidia-smi", "-L"], capture_output=True).stdout
    return False


def _own_groups(controller: str) -> Iterator[Path]:
    """Yields this process's control groups and their ancestors, in cgroup v2 and v1."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else []:
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            yield from (CGROUP / controllers / each for each in (group, *group.parents))


def _container_limits(controller: str, *layouts: list[str]) -> Iterator[list[int]]:
    """Yields the numbers of each limit that is set. A layout names the files of one limit."""
    for group, files in product(_own_groups(controller), layouts):
        with suppress(FileNotFoundError):
            words = " ".join((group / file).read_text() for file in files).split()
            if words[0].isdigit():  # An unset limit reads "max" or -1.
                yield [int(word) for word in words]


def usable_cores() -> int:
    quotas = _container_limits("cpu", ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"])
    return min([os.process_cpu_count() or 1, *(ceil(quota / period) for quota, period in quotas)])


def usable_memory() -> int:
    limits = _container_limits("memory", ["memory.max"], ["memory.limit_in_bytes"])
    return min([psutil.virtual_memory().total, *(limit for (limit,) in limits)])


class CpuLoad:
    """Measures the processor time of this process and all that it has started."""

    def __init__(self) -> None:
        self._last = time.monotonic(), 0.0, psutil.cpu_times().idle

    def cores_used_and_idle(self) -> tuple[float, float]:
        """Returns the cores that they used and that the machine left idle, since the last call."""
        used = 0.0
        for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
            with suppress(psutil.Error):
                used += sum(process.cpu_times()[:2])
        last, self._last = self._last, (time.monotonic(), used, psutil.cpu_times().idle)
        seconds, used, idle = (new - old for new, old in zip(self._last, last, strict=True))
        return used / seconds, idle / seconds


def resolve(config: Config, machine: Machine, actors: int, threads: int) -> Config:
    """Fills in the device, and uses `actors` and `threads` where the user has not chosen."""
    device = machine.device_for(config)
    light = config.network.kind in LIGHT_NETWORKS and config.learner.batch_size <= 512
    if light or device != "cpu":
        threads = 1  # More threads would spend their time waiting for each other.
    chosen = {
        "actors": config.actors or actors,
        "learner.threads": config.learner.threads or threads,
        "learner.device": device,
    }
    return settings.build(settings.as_layer(config), chosen)


def replay_bytes(config: Config, spec: Spec) -> int:
    """Estimates a full replay's size, including the learner's copy of the frames."""
    frame = spec.frame_bytes * (1 + PACKED_SHARE[spec.dtype])
    transition = frame + transition_dtype(config.env.stack).itemsize + 10
    return int(config.replay.capacity * transition) + spec.prepared_bytes(config)


def capacity_that_fits(config: Config, spec: Spec) -> int:
    """Returns the largest power of two for which replay takes at most a third of the memory."""
    each = (replay_bytes(config, spec) - spec.prepared_bytes(config)) / config.replay.capacity
    return 1 << int(usable_memory() / 3 / each).bit_length() - 1


class MemoryEstimate(NamedTuple):
    """The bytes that a run needs apart from replay and the processes themselves."""

    networks: int = 0
    batch: int = 0
    games: int = 0


def network_size(config: Config, spec: Spec) -> tuple[int, int]:
    """Estimates dense weights and activations per sample. A custom network counts only inputs."""
    pixels, width = prod(spec.shape), config.network.width
    inputs, bands = pixels * config.env.stack, spec.shape[0] // BAND_ROWS * 16
    return {
        "mlp": ((inputs + width) * width, inputs + 2 * width),
        "band-cnn": ((bands + width) * width, inputs + 2 * bands + 4 * width),
        "small-cnn": (pixels // 2 * width, inputs + 2 * pixels + 3 * width),
        "grid-cnn": (4096 * width, 2 * inputs + 2 * pixels + 3 * width),
        "nature-cnn": (prod(side - 28 for side in spec.shape) * 512, inputs + 4 * pixels + 1024),
    }.get(config.network.kind, (0, inputs))


def estimate_memory(config: Config, spec: Spec, actors: int) -> MemoryEstimate:
    """Estimates the memory of the learner, the evaluator and `actors` actors."""
    weights, activations = (FLOAT_BYTES * count for count in network_size(config, spec))
    env, evaluators = config.env, config.evaluator.share > 0
    game = (
        2 * env.stack * spec.frame_bytes
        + activations
        + task_for(env, config.actor.isolation).env_bytes
    )
    chunk = 2 * config.actor.chunk_decisions * spec.frame_bytes
    return MemoryEstimate(
        networks=weights * (LEARNER_COPIES + PLAYER_COPIES * (actors + evaluators)),
        batch=2 * activations * config.learner.batch_size,  # Gradients double the activations.
        games=actors * config.actor.games * (game + chunk)
        + evaluators * config.evaluator.games * game,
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
