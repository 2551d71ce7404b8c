"""Puts runs that differ only in seed together, and names each group by what sets it apart."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from common import layers, settings
from common.config import Config
from common.errors import InputError
from deploy.plots.runs import Run

# The seed, and what changes nothing that a run learns.
INCIDENTAL = ("seed", "metrics_", "checkpoint.", "cluster.", "replay.save", "actor.hang_seconds")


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
