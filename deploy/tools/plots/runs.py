"""Finds the runs that the user named, and groups and labels those that differ only in seed."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from common import layers, settings
from common.config import Config
from common.errors import InputError
from common.storage import Folder
from deploy.run import lease, run_info, sweep_index
from deploy.run.history import History, read_history

# Grouping ignores the seed, and the settings that do not affect what a run learns.
INCIDENTAL = (
    "seed",
    "metrics_",
    "checkpoint.",
    "cluster.",
    "replay.save",
    "actor.hang_seconds",
    "actor.isolation",
)


@dataclass(frozen=True)
class Run:
    folder: Folder
    config: Config
    name: str
    """The shortest end of its path that distinguishes it from the other runs."""
    case: str | None = None
    """The label of its settings in its sweep, if it belongs to one."""

    def history(self) -> History:
        return read_history(self.folder)


def find_runs(places: Sequence[Folder]) -> list[Run]:
    """Finds the runs in `places`, each of which is a run, a sweep or a folder of runs."""
    runs: dict[str, Run] = {}
    for place in places:
        if not (found := list(_runs_in(place))):
            raise InputError(f"there is no run in {place}")
        for run in found:
            runs.setdefault(str(run.folder), run)
    names = _distinct_endings(list(runs))
    return [replace(run, name=name) for run, name in zip(runs.values(), names, strict=True)]


def is_live(folder: Folder) -> bool:
    """Whether a run or a sweep is under way there."""
    holder = lease.holder(folder, lease.newest_number(folder))
    if holder is None or holder.is_known_gone:
        return False
    return time.time() - holder.renewed_at < lease.EXPIRY_SECONDS


def _runs_in(place: Folder) -> Iterator[Run]:
    candidates: list[tuple[Folder, str | None]]
    if run_info.exists(place):
        candidates = [(place, None)]
    elif sweep_index.exists(place):
        candidates = [(place / name, case) for name, case in sweep_index.read(place).items()]
    else:
        candidates = [(place / name, None) for name in place.names()]
    for folder, case in candidates:
        if run_info.exists(folder):
            yield Run(folder, settings.build(run_info.read(folder).settings), folder.name, case)


def _distinct_endings(paths: list[str]) -> list[str]:
    parts = [[part for part in path.split("/") if part] for path in paths]
    depth, deepest = 1, max(map(len, parts))
    while len({tuple(path[-depth:]) for path in parts}) < len(paths) and depth < deepest:
        depth += 1
    return ["/".join(path[-depth:]) for path in parts]


class Group(NamedTuple):
    label: str
    runs: list[Run]


def spell(layer: layers.Layer) -> str:
    return ", ".join(f"{name}={settings.spell_value(value)}" for name, value in layer.items())


def essentials(layer: layers.Layer) -> layers.Layer:
    return {name: value for name, value in layer.items() if not name.startswith(INCIDENTAL)}


def each_alone(runs: Sequence[Run]) -> list[Group]:
    return [
        Group(f"{run.case}, seed {run.config.seed}" if run.case else run.name, [run])
        for run in runs
    ]


def by_settings(runs: Sequence[Run]) -> list[Group]:
    alike: defaultdict[tuple[str | None, str], list[Run]] = defaultdict(list)
    for run in runs:
        alike[run.case, repr(_essentials(run.config))].append(run)
    groups = list(alike.values())
    differences = _differences([group[0].config for group in groups])
    cases = Counter(case for case, _ in alike)

    def label(group: list[Run], difference: str) -> str:
        first = group[0]
        if first.case and cases[first.case] == 1:
            return first.case
        name = first.case or (first.name if len(group) == 1 else None)
        return ": ".join(filter(None, [name, difference])) or f"preset={first.config.preset}"

    return [Group(label(*pair), pair[0]) for pair in zip(groups, differences, strict=True)]


def _essentials(config: Config) -> layers.Layer:
    return essentials(settings.as_layer(config))


def _differences(configs: list[Config]) -> list[str]:
    """Describes how the configs differ, naming a preset instead of listing all its settings."""
    tables = [_essentials(config) for config in configs]
    presets = [preset_layer(config.preset, config.env.id) for config in configs]

    def tells_apart(name: str) -> bool:
        values = [table.get(name) for table in tables]
        if all(value == values[0] for value in values):
            return False
        return name in ("preset", "env.id") or values != [preset.get(name) for preset in presets]

    shown = [name for name, _ in settings.setting_fields() if tells_apart(name)]
    return [spell({name: table[name] for name in shown if name in table}) for table in tables]


@cache
def preset_layer(name: str, env_id: str) -> layers.Layer:
    try:
        return _essentials(settings.from_preset({"preset": name, "env.id": env_id}))
    except InputError:  # The preset is gone, or suits this environment only with overrides.
        return {}
