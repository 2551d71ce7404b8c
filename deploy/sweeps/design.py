"""Spells a sweep's file out as trials, each with settings that are known to be valid."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from random import Random
from typing import NamedTuple

from actors.envs.observations import game_spec
from common import layers, settings
from common.config import Config
from common.errors import InputError
from common.layers import Layer
from common.plugins import is_own
from deploy.hosting.footprint import Work, estimate_work
from deploy.hosting.machine import replay_bytes
from deploy.plan import with_suitable_preset
from deploy.plots.groups import essentials, spell
from deploy.sweeps.file import SweepFile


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
    work: Work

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
        spec = game_spec(config)
        if any(map(is_own, (config.network.kind, config.learner.target))):
            from deploy.launch import require_own_functions  # imports torch, as those do anyway

            require_own_functions(config)
    except InputError as error:
        raise InputError(f"{error}; in the trial {label}" if label else str(error)) from error
    if config.metrics_port:
        raise InputError("metrics_port: trials run side by side, so they cannot share a port")
    needs = replay_bytes(config, spec), estimate_work(config, spec, config.actors or 1)
    return Variant(label or f"preset={config.preset}", varied, given, config, _key(config), *needs)


def _key(config: Config) -> str:
    """Without the defaults, so that a new setting in a later flapx does not change it."""
    table = essentials(settings.from_table(config.model_dump(mode="json", exclude_defaults=True)))
    return hashlib.sha256(json.dumps(table, sort_keys=True).encode()).hexdigest()[:12]
