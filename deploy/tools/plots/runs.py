"""Finds the runs that a user means, and groups those that differ only in seed."""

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
from deploy.run.history import HISTORY, History

# The seed, and what changes nothing that a run learns.
INCIDENTAL = ("seed", "metrics_", "checkpoint.", "cluster.", "replay.save", "actor.hang_seconds")


@dataclass(frozen=True)
class Run:
    folder: Folder
    config: Config
    name: str
    """The end of its path: as much as tells it from the other runs."""
    case: str | None = None
    """What its sweep calls its settings."""

    def history(self) -> History:
        """Empty in a run's first seconds."""
        try:
            return History(self.folder.read(HISTORY))
        except FileNotFoundError:
            return History()
        except ValueError as error:
            raise InputError(f"{self.folder}/{HISTORY} is damaged, or of a newer flapx") from error


def find_runs(places: Sequence[Folder]) -> list[Run]:
    """Each place is a run, a sweep, or a folder that holds runs."""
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
    differences = _differences([members[0].config for members in groups])
    cases = Counter(case for case, _ in alike)

    def label(members: list[Run], difference: str) -> str:
        first = members[0]
        if first.case and cases[first.case] == 1:
            return first.case
        name = first.case or (first.name if len(members) == 1 else None)
        return ": ".join(filter(None, [name, difference])) or f"preset={first.config.preset}"

    return [Group(label(*pair), pair[0]) for pair in zip(groups, differences, strict=True)]


def _essentials(config: Config) -> layers.Layer:
    return essentials(settings.as_layer(config))


def _differences(configs: list[Config]) -> list[str]:
    """Two presets differ in dozens of settings, for which their names stand."""
    tables = [_essentials(config) for config in configs]
    presets = [_preset(config.preset, config.env.id) for config in configs]

    def tells_apart(name: str) -> bool:
        values = [table.get(name) for table in tables]
        if all(value == values[0] for value in values):
            return False
        return name in ("preset", "env.id") or values != [preset.get(name) for preset in presets]

    shown = [name for name, _ in settings.setting_fields() if tells_apart(name)]
    return [spell({name: table[name] for name in shown if name in table}) for table in tables]


@cache
def _preset(name: str, env_id: str) -> layers.Layer:
    try:
        return _essentials(settings.from_preset({"preset": name, "env.id": env_id}))
    except InputError:  # it is gone, or the run changed it to suit its environment
        return {}
