"""Layers of settings, the presets among them, and how one is laid over another."""

import tomllib
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

from common.errors import InputError

Layer = dict[str, Any]
"""Settings by dotted name, such as {"learner.lr": 0.001}."""

PRESETS = files("common") / "presets"
DEFAULT_PRESET = "pixels"
BUDGETS = ("minutes", "frames")
GPU = "gpu."
"""Before the name of a setting that holds only for a learner on CUDA."""


def flatten(table: Mapping[str, Any], prefix: str = "") -> Layer:
    """An empty table stays, as a value, so that a misspelt one is not overlooked."""
    layer: Layer = {}
    for key, value in table.items():
        name = prefix + key.replace("-", "_")
        is_table = isinstance(value, Mapping) and value
        inner = flatten(value, f"{name}.") if is_table else {name: value}
        if twice := inner.keys() & layer.keys():
            raise InputError(f"{min(twice)!r} is given twice, in two spellings")
        layer |= inner
    return layer


def nest(layer: Layer) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for name, value in layer.items():
        section, _, key = name.rpartition(".")
        (table.setdefault(section, {}) if section else table)[key] = value
    return table


def merge(*layers: Layer) -> Layer:
    """Later layers win. One that gives a budget replaces both, so that no earlier one cuts in."""
    merged: Layer = {}
    for layer in layers:
        replaced = {*layer, *BUDGETS} if any(name in layer for name in BUDGETS) else layer
        merged = {n: value for n, value in merged.items() if n.removeprefix(GPU) not in replaced}
        merged |= layer
    return merged


def gpu_table(layer: Layer) -> Layer:
    return {name.removeprefix(GPU): value for name, value in layer.items() if name.startswith(GPU)}


def apply_gpu_table(layer: Layer, gpu: bool) -> Layer:
    """Or drops it, if the learner is not on CUDA."""
    others = {name: value for name, value in layer.items() if not name.startswith(GPU)}
    return merge(others, gpu_table(layer) if gpu else {})


def preset_names() -> list[str]:
    return sorted(file.name.removesuffix(".toml") for file in PRESETS.iterdir())


def read_preset(name: str, gpu: bool = False) -> Layer:
    """A preset names the one that it starts from: itself if none, so that a copy of it works."""
    if name not in preset_names():
        raise InputError(f"preset: there is no {name!r}; choose from {', '.join(preset_names())}")
    layer = flatten(tomllib.loads((PRESETS / f"{name}.toml").read_text("utf-8")))
    base = read_preset(layer["preset"], gpu) if layer.get("preset", name) != name else {}
    return merge(base, apply_gpu_table(layer, gpu), {"preset": name})


def over_preset(given: Layer, gpu: bool = False) -> Layer:
    return merge(read_preset(given.get("preset", DEFAULT_PRESET), gpu), given)
