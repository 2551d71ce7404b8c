"""Spells a sweep's file out as trials, each with settings that are known to be valid."""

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
    """All that is laid over the preset."""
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
        """Of its run directory."""
        return f"{self.variant.key}-seed{self.seed}"

    def __str__(self) -> str:
        return f"{self.variant.label}, seed {self.seed}"


def design(sweep: SweepFile) -> list[Trial]:
    """Seed by seed, so that a sweep that is cut short has tried every variant."""
    alike: defaultdict[str, list[Variant]] = defaultdict(list)
    for case, searched in _points(sweep):
        variant = _variant(sweep, case, searched)
        if case or not alike[variant.key]:  # two cases can be two names for one thing
            alike[variant.key].append(variant)
    variants = [
        replace(twins[0], label=" = ".join(dict.fromkeys(twin.label for twin in twins)))
        for twins in alike.values()
    ]
    return [Trial(variant, seed) for seed in sweep.seeds for variant in variants]


def _points(sweep: SweepFile) -> Iterator[tuple[str, Layer]]:
    # A stream for each setting, so that more samples or settings leave earlier draws as they were.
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
        given["learner.device"] = "cpu"  # or the result would depend on the node that it met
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
    """Without the defaults, so that a new setting in a later flapx does not change it."""
    table = essentials(settings.from_table(config.model_dump(mode="json", exclude_defaults=True)))
    return hashlib.sha256(json.dumps(table, sort_keys=True).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class SweepOptions:
    run_dir: str
    """As the user would type it."""
    cluster: bool
    parallel: int | None
    gpu_share: float

    def folder(self) -> Folder:
        """Refuses a place where trials would be lost, or would mix with something else."""
        folder = Folder.at(self.run_dir)
        if not (sweep_index.exists(folder) or is_unused(folder)):
            raise InputError(f"{folder} is not empty, and holds no sweep; choose another --run-dir")
        require_lasting(self.run_dir if self.cluster else str(folder))
        return folder

    def require_memory(self, trials: Sequence[Trial]) -> None:
        """A cluster's nodes are not known yet, so there each trial checks its own."""
        if self.cluster:
            return
        largest = max((trial.variant for trial in trials), key=lambda each: each.bytes)
        machine = Machine(cores=1, memory=usable_memory(), has_gpu=False)
        try:
            require_memory(machine, largest.replay_bytes, processes=1, work=largest.work)
        except InputError as error:
            raise InputError(f"{error}; in the trial {largest.label}") from error
