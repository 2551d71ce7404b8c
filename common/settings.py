"""Builds a Config from layers (preset, file, flags), and says in one line what is wrong."""

import difflib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from common.config import WITHOUT_PRESET, Config
from common.errors import InputError
from common.layers import (
    GPU,
    Layer,
    apply_gpu_table,
    flatten,
    gpu_table,
    merge,
    nest,
    over_preset,
    read_toml,
)
from common.setting_types import Section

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


def from_table(table: Mapping[str, Any]) -> Layer:
    """Flattens a table, and drops the empty tables that have a known name."""
    layer = flatten(table)
    return {name: value for name, value in layer.items() if value != {} or name not in TABLES}


def as_layer(config: Config) -> Layer:
    return from_table(config.as_table())


def spell_value(value: Any) -> str:
    """Formats a value as it would be typed after a flag."""
    if isinstance(value, list | tuple):
        return ",".join(map(spell_value, value))
    if isinstance(value, float):
        return f"{value:.15g}"
    return str(value).lower() if isinstance(value, bool) else str(value)


def read_file(path: Path) -> Layer:
    return from_table(read_toml(path))


def for_device(layer: Layer, gpu: bool) -> Layer:
    """Applies or drops the layer's [gpu] table."""
    _require_known(gpu_table(layer))
    return apply_gpu_table(layer, gpu)


def unknown_setting(name: str) -> InputError:
    return InputError(f"there is no setting {name!r}{_advice(name.lower())}")


def _advice(name: str) -> str:
    if name.startswith("sweep."):
        return "; a file with a [sweep] table is for flapx sweep"
    if name in ("run_dir", "resume", "init_from", "serial", "config"):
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
    try:
        return Config.model_validate(nest(merged), context=WITHOUT_PRESET)
    except ValidationError as error:
        raise InputError(_first_problem(error)) from error


def from_preset(*layers: Layer, gpu: bool = False) -> Config:
    """Applies the layers to the preset that they name."""
    return build(over_preset(for_device(merge(*layers), gpu), gpu))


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
    if name in ("", *SECTIONS):  # a check across settings names them in its own message
        return message
    if problem["type"] in ("missing", "too_long"):
        return f"{name}: has the wrong number of values (got {problem['input']!r})"
    if problem["type"] == "string_pattern_mismatch":
        message = f"Input should be one of {', '.join(dict(setting_fields())[name].examples or [])}"
    return f"{name}: {message[0].lower()}{message[1:]} (got {problem['input']!r})"
