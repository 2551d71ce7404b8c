"""Reads layers of settings from presets and TOML files, and merges them."""

import os
import re
import tomllib
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from common.errors import InputError

Layer = dict[str, Any]
"""Settings by dotted name, such as {"learner.lr": 0.001}."""

PRESETS = files("common") / "presets"
DEFAULT_PRESET = "pixels"
BUDGETS = ("minutes", "frames")
OPAQUE_TABLES = ("env.kwargs", "env.wrappers")
"""Settings whose value is a table with keys of the user's own."""
GPU = "gpu."
"""The prefix of a setting that applies only when the learner is on CUDA."""

MOST_BYTES = 2**20
MOST_DEPTH = 16
# The parser's time and memory grow with the square of a dotted key's length.
_KEY_PART = r"""\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_DEEP_KEY = re.compile(f"(?:{_KEY_PART}){{{MOST_DEPTH}}}")


def flatten(table: Mapping[str, Any], prefix: str = "") -> Layer:
    """Keeps an empty table as a value, so that a misspelt one is still reported."""
    layer: Layer = {}
    for key, value in table.items():
        name = prefix + key.replace("-", "_")
        is_table = isinstance(value, Mapping) and value and not name.endswith(OPAQUE_TABLES)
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
    """Later layers win. Giving either budget clears both, so no earlier one ends the run."""
    merged: Layer = {}
    for layer in layers:
        replaced = {*layer, *BUDGETS} if any(name in layer for name in BUDGETS) else layer
        merged = {n: value for n, value in merged.items() if n.removeprefix(GPU) not in replaced}
        merged |= layer
    return merged


def gpu_table(layer: Layer) -> Layer:
    return {name.removeprefix(GPU): value for name, value in layer.items() if name.startswith(GPU)}


def apply_gpu_table(layer: Layer, gpu: bool) -> Layer:
    """Applies the layer's [gpu] table if the learner is on CUDA, and otherwise drops it."""
    others = {name: value for name, value in layer.items() if not name.startswith(GPU)}
    return merge(others, gpu_table(layer) if gpu else {})


def preset_names() -> list[str]:
    return sorted(file.name.removesuffix(".toml") for file in PRESETS.iterdir())


def read_preset(name: str, gpu: bool = False) -> Layer:
    """A preset's `preset` key names its base, or itself if it has none, so that a copy works."""
    if name not in preset_names():
        raise InputError(f"preset: there is no {name!r}; choose from {', '.join(preset_names())}")
    layer = flatten(tomllib.loads((PRESETS / f"{name}.toml").read_text("utf-8")))
    base = read_preset(layer["preset"], gpu) if layer.get("preset", name) != name else {}
    return merge(base, apply_gpu_table(layer, gpu), {"preset": name})


def over_preset(given: Layer, gpu: bool = False) -> Layer:
    return merge(read_preset(given.get("preset", DEFAULT_PRESET), gpu), given)


def read_toml(path: Path) -> dict[str, Any]:
    text = _read_text(path)
    too_deep = InputError(f"{path} nests keys or lists over the limit of {MOST_DEPTH} deep")
    if _DEEP_KEY.search(text):
        raise too_deep
    try:
        table = tomllib.loads(text)
        if _depth(table) > MOST_DEPTH:
            raise too_deep
    except RecursionError as error:
        raise too_deep from error
    except ValueError as error:
        raise InputError(f"{path} is not TOML: {error}{_line_of(error, text)}") from error
    return table


def _read_text(path: Path) -> str:
    path = Path(os.path.expanduser(path))  # noqa: PTH111  (Path's own raises on an unknown user)
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)  # a pipe has no size to ask for
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if len(data) > MOST_BYTES:
        raise InputError(f"{path} is over the limit of 1 MiB for a config file")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is in another encoding; save it as UTF-8") from error


def _depth(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)


def _line_of(error: ValueError, text: str) -> str:
    found = re.search(r"at line (\d+)", str(error))
    lines = text.replace("\r\n", "\n").split("\n")
    return f": {lines[int(found[1]) - 1][:80]!r}" if found else ""
