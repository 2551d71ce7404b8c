"""Builds a Config from layers (preset, file, flags), and says in one line what is wrong."""

import difflib
import os
import tomllib
from collections.abc import Iterator, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from common.config import Config, Section
from common.errors import InputError

Layer = dict[str, Any]
"""Settings by dotted name, such as {"learner.lr": 0.001}."""

PRESETS = files("common") / "presets"
BUDGETS = ("minutes", "frames")
MAX_FILE_BYTES = 2**20


def setting_fields(section: type[Section] = Config) -> Iterator[tuple[str, FieldInfo]]:
    for name, field in section.model_fields.items():
        if isinstance(field.default, Section):
            for inner, inner_field in setting_fields(type(field.default)):
                yield f"{name}.{inner}", inner_field
        else:
            yield name, field


def flatten(table: Mapping[str, Any], prefix: str = "") -> Layer:
    layer: Layer = {}
    for key, value in table.items():
        name = prefix + key.replace("-", "_")
        layer |= flatten(value, f"{name}.") if isinstance(value, Mapping) else {name: value}
    return layer


def as_layer(config: Config) -> Layer:
    return flatten(config.as_table())


def preset_names() -> list[str]:
    return sorted(file.name.removesuffix(".toml") for file in PRESETS.iterdir())


def read_preset(name: str, gpu: bool = False) -> Layer:
    """A preset can start from another. Its [gpu] table holds what differs for a learner on CUDA."""
    if name not in preset_names():
        raise InputError(f"preset: there is no {name!r}; choose from {', '.join(preset_names())}")
    table = tomllib.loads((PRESETS / f"{name}.toml").read_text("utf-8"))
    for_gpu = table.pop("gpu", {})
    base = read_preset(table["preset"], gpu) if "preset" in table else {}
    return merge(base, flatten(table), flatten(for_gpu if gpu else {}), {"preset": name})


def read_file(path: Path) -> Layer:
    path = Path(os.path.expanduser(path))  # noqa: PTH111  (Path's own raises on an unknown user)
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is over the limit of 1 MiB for a config file")
        return flatten(tomllib.loads(path.read_text("utf-8-sig")))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except ValueError as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}") from error


def merge(*layers: Layer) -> Layer:
    """Later layers win. One that gives a budget replaces both, so that no earlier one cuts in."""
    merged: Layer = {}
    for layer in layers:
        if any(budget in layer for budget in BUDGETS):
            merged = {name: value for name, value in merged.items() if name not in BUDGETS}
        merged |= layer
    return merged


def unknown_setting(name: str) -> InputError:
    known = [setting for setting, _ in setting_fields()]
    same_leaf = [setting for setting in known if setting.split(".")[-1] == name.split(".")[-1]]
    close = difflib.get_close_matches(name, known, n=1, cutoff=0.8) or same_leaf
    close = close or difflib.get_close_matches(name, known, n=1)
    return InputError(
        f"there is no setting {name!r}" + (f"; did you mean {close[0]}?" if close else "")
    )


def build(*layers: Layer) -> Config:
    known = dict(setting_fields())
    table: dict[str, Any] = {}
    for name, value in merge(*layers).items():
        if name not in known:
            raise unknown_setting(name)
        section, _, key = name.rpartition(".")
        (table.setdefault(section, {}) if section else table)[key] = value
    try:
        return Config.model_validate(table)
    except ValidationError as error:
        raise InputError(_first_problem(error)) from error


def from_preset(*layers: Layer, gpu: bool = False) -> Config:
    """Applies the layers to the preset that they name."""
    return build(read_preset(merge(*layers).get("preset", "pixels"), gpu), *layers)


def _first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    message = problem["msg"].removeprefix("Value error, ")
    if isinstance(problem["input"], dict):  # a check across settings, which names them itself
        return message
    name = ".".join(str(part) for part in problem["loc"][:2])
    if problem["type"] == "string_pattern_mismatch":
        message = f"Input should be one of {', '.join(dict(setting_fields())[name].examples or [])}"
    return f"{name}: {message[0].lower()}{message[1:]} (got {problem['input']!r})"
