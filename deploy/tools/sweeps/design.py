"""Expands a sweep file into validated trials, and checks that there is room to run them."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from random import Random
from typing import NamedTuple

from actors.envs import env_spec
from common import layers, settings
from common.config import Config
from common.errors import InputError
from common.layers import Layer
from common.plugins import require_importable
from common.storage import Folder
from deploy.driver.plan import require_lasting, with_suitable_preset
from deploy.run import sweep_index
from deploy.run.lease import is_unused
from deploy.runtime.resources import (
    Machine,
    MemoryEstimate,
    estimate_memory,
    replay_bytes,
    require_memory,
    usable_memory,
)
from deploy.tools.plots.runs import essentials, spell
from deploy.tools.sweeps.file import SweepFile


@dataclass(frozen=True)
class Variant:
    """One choice of settings, which is run once for each seed."""

    label: str
    varied: Layer
    given: Layer
    """All the settings that override the preset."""
    config: Config
    key: str
    replay_bytes: int
    work: MemoryEstimate

    @property
    def bytes(self) -> int:
        return self.replay_bytes + sum(self.work)


class Trial(NamedTuple):
    variant: Variant
    seed: int

    @property
    def name(self) -> str:
        """The name of the trial's run directory."""
        return f"{self.variant.key}-seed{self.seed}"

    def __str__(self) -> str:
        return f"{self.variant.label}, seed {self.seed}"


def design(sweep: SweepFile) -> list[Trial]:
    """Orders the trials seed by seed, so that a sweep cut short has tried every variant."""
    alike: defaultdict[str, list[Variant]] = defaultdict(list)
    for case, searched in _points(sweep):
        variant = _variant(sweep, case, searched)
        if case or not alike[variant.key]:  # Two named cases can have identical settings.
            alike[variant.key].append(variant)
    variants = [
        replace(twins[0], label=" = ".join(dict.fromkeys(twin.label for twin in twins)))
        for twins in alike.values()
    ]
    return [Trial(variant, seed) for seed in sweep.seeds for variant in variants]


def _points(sweep: SweepFile) -> Iterator[tuple[str, Layer]]:
    # Each setting has its own stream, so that adding samples or settings keeps earlier draws.
    streams = {name: Random(f"{sweep.random_seed} {name}") for name in sweep.random}
    samples = [
        {name: draw(streams[name].random()) for name, draw in sweep.random.items()}
        for _ in range(sweep.samples)
    ]
    for case, values, sample in product(sweep.cases, product(*sweep.grid.values()), samples):
        yield case, dict(zip(sweep.grid, values, strict=True)) | sample


def _variant(sweep: SweepFile, case: str, searched: Layer) -> Variant:
    label = ": ".join(filter(None, [case, spell(searched)]))
    varied = sweep.cases[case] | searched
    given = layers.merge(sweep.base, varied)
    if given.get("learner.device", "auto") == "auto":
        given["learner.device"] = "cpu"  # Otherwise the result would depend on the trial's node.
    try:
        given = with_suitable_preset(given)
        config = settings.from_preset(given, gpu=given["learner.device"] == "cuda")
        spec = env_spec(config)
        require_importable(config.own_code)
    except InputError as error:
        raise InputError(f"{error}; in the trial {label}" if label else str(error)) from error
    if config.metrics_port:
        raise InputError("metrics_port: trials run side by side, so they cannot share a port")
    needs = replay_bytes(config, spec), estimate_memory(config, spec, config.actors or 1)
    return Variant(label or f"preset={config.preset}", varied, given, config, _key(config), *needs)


def _key(config: Config) -> str:
    """Hashes the non-default settings, so that a setting added to flapx leaves the key alone."""
    table = essentials(settings.from_table(config.model_dump(mode="json", exclude_defaults=True)))
    return hashlib.sha256(json.dumps(table, sort_keys=True).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class SweepOptions:
    run_dir: str
    """The sweep's directory as the user would type it."""
    cluster: bool
    parallel: int | None
    gpu_share: float

    def folder(self) -> Folder:
        """Returns the sweep's folder, unless it is temporary or holds something else."""
        folder = Folder.at(self.run_dir)
        if not (sweep_index.exists(folder) or is_unused(folder)):
            raise InputError(f"{folder} is not empty, and holds no sweep; choose another --run-dir")
        require_lasting(self.run_dir if self.cluster else str(folder))
        return folder

    def require_memory(self, trials: Sequence[Trial]) -> None:
        """Checks that the largest trial fits. On a cluster, each trial checks its own node."""
        if self.cluster:
            return
        largest = max((trial.variant for trial in trials), key=lambda each: each.bytes)
        machine = Machine(cores=1, memory=usable_memory(), has_gpu=False)
        try:
            require_memory(machine, largest.replay_bytes, processes=1, work=largest.work)
        except InputError as error:
            raise InputError(f"{error}; in the trial {largest.label}") from error
