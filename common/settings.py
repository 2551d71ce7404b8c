"""Builds a Config from layers (preset, file, flags), and says in one line what is wrong."""

import difflib
import tomllib
from collections.abc import Iterator, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from common.config import Config, Section
from common.config_file import read_toml
from common.errors import InputError

Layer = dict[str, Any]
"""Settings by dotted name, such as {"learner.lr": 0.001}."""

PRESETS = files("common") / "presets"
BUDGETS = ("minutes", "frames")
GPU = "gpu."
"""Before the name of a setting that holds only for a learner on CUDA."""
SECTIONS = [n for n, field in Config.model_fields.items() if isinstance(field.default, Section)]
TABLES = (
    *(*SECTIONS, "gpu", *(GPU + section for section in SECTIONS)),
    *("sweep", "sweep.grid", "sweep.random", "sweep.score", "sweep.plot"),
)
OTHER_NAMES = {
    "learning_rate": "learner.lr",
    "discount": "learner.gamma",
    "buffer_size": "replay.capacity",
    "epsilon": "explore.high",
}


def setting_fields(section: type[Section] = Config) -> Iterator[tuple[str, FieldInfo]]:
    for name, field in section.model_fields.items():
        if isinstance(field.default, Section):
            for inner, inner_field in setting_fields(type(field.default)):
                yield f"{name}.{inner}", inner_field
        else:
            yield name, field


def flatten(table: Mapping[str, Any], prefix: str = "") -> Layer:
    """An empty table with an unknown name stays, as a value, so that it is not overlooked."""
    layer: Layer = {}
    for key, value in table.items():
        name = prefix + key.replace("-", "_")
        is_table = isinstance(value, Mapping) and (value or name in TABLES)
        inner = flatten(value, f"{name}.") if is_table else {name: value}
        if twice := inner.keys() & layer.keys():
            raise InputError(f"{min(twice)!r} is given twice, in two spellings")
        layer |= inner
    return layer


def as_layer(config: Config) -> Layer:
    return flatten(config.as_table())


def spell_value(value: Any) -> str:
    """As a flag would take it."""
    if isinstance(value, list | tuple):
        return ",".join(map(spell_value, value))
    if isinstance(value, float):
        return f"{value:.15g}"
    return str(value).lower() if isinstance(value, bool) else str(value)


def preset_names() -> list[str]:
    return sorted(file.name.removesuffix(".toml") for file in PRESETS.iterdir())


def read_preset(name: str, gpu: bool = False) -> Layer:
    """A preset names the one that it starts from: itself if none, so that a copy of it works."""
    if name not in preset_names():
        raise InputError(f"preset: there is no {name!r}; choose from {', '.join(preset_names())}")
    layer = flatten(tomllib.loads((PRESETS / f"{name}.toml").read_text("utf-8")))
    base = read_preset(layer["preset"], gpu) if layer.get("preset", name) != name else {}
    return merge(base, for_device(layer, gpu), {"preset": name})


def read_file(path: Path) -> Layer:
    return flatten(read_toml(path))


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


def for_device(layer: Layer, gpu: bool) -> Layer:
    """Applies or drops the layer's [gpu] table."""
    _require_known(for_gpu := gpu_table(layer))
    others = {name: value for name, value in layer.items() if not name.startswith(GPU)}
    return merge(others, for_gpu if gpu else {})


def unknown_setting(name: str) -> InputError:
    return InputError(f"there is no setting {name!r}{_advice(name.lower())}")


def _advice(name: str) -> str:
    if name.startswith("sweep."):
        return "; a file with a [sweep] table is for flapx sweep"
    if name in ("run_dir", "resume", "serial", "config"):
        return f"; it is only a flag, --{name.replace('_', '-')}"
    known, leaf = [setting for setting, _ in setting_fields()], name.rpartition(".")[2]
    if name in SECTIONS:
        first = next(setting for setting in known if setting.startswith(f"{name}."))
        return f"; it is a table of settings, such as {first}"
    by_leaf = OTHER_NAMES | {setting.rpartition(".")[2]: setting for setting in reversed(known)}
    close = (
        difflib.get_close_matches(name, known + SECTIONS, n=1, cutoff=0.8)
        or [by_leaf[near] for near in difflib.get_close_matches(leaf, by_leaf, n=1, cutoff=0.8)]
        or difflib.get_close_matches(name, known, n=1)
    )
    return f"; did you mean {close[0]}?" if close else ""


def _require_known(layer: Layer) -> None:
    known = dict(setting_fields())
    for name in layer:
        if name not in known:
            raise unknown_setting(name)


def build(*layers: Layer) -> Config:
    _require_known(merged := merge(*layers))
    table: dict[str, Any] = {}
    for name, value in merged.items():
        section, _, key = name.rpartition(".")
        (table.setdefault(section, {}) if section else table)[key] = value
    try:
        return Config.model_validate(table)
    except ValidationError as error:
        raise InputError(_first_problem(error)) from error


def from_preset(*layers: Layer, gpu: bool = False) -> Config:
    """Applies the layers to the preset that they name."""
    given = for_device(merge(*layers), gpu)
    return build(read_preset(given.get("preset", "pixels"), gpu), given)


def from_stored(layer: Layer, where: str) -> Config:
    try:
        return build(layer)
    except InputError as error:
        cause = str(error).partition("; did you mean")[0]
        raise InputError(f"{where} is damaged, or of a newer flapx: {cause}") from error


def _first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    message = problem["msg"].removeprefix("Value error, ")
    name = ".".join(part for part in problem["loc"][:2] if isinstance(part, str))
    if name in ("", *SECTIONS):  # a check across settings, which names them itself
        return message
    if problem["type"] in ("missing", "too_long"):
        return f"{name}: has the wrong number of values (got {problem['input']!r})"
    if problem["type"] == "string_pattern_mismatch":
        message = f"Input should be one of {', '.join(dict(setting_fields())[name].examples or [])}"
    return f"{name}: {message[0].lower()}{message[1:]} (got {problem['input']!r})"
