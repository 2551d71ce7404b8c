"""Turns the library's keywords into settings, and gives the objects among them names.

A setting is plain data. So an object is stored as `module:name` if that imports it. Otherwise it
gets a made-up name, stays in memory, and must be given again in another process.
"""

import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Real
from secrets import token_hex
from typing import Any

import gymnasium
import numpy as np

from common import checkpoint, settings
from common.errors import InputError
from common.layers import Layer
from common.plugins import GIVEN, KEYWORDS, UNNAMED
from common.storage import Folder
from deploy.api import LIMITS
from deploy.run import run_info


def as_layer(env: Any, network: Any, target: Any, head: Any, others: Mapping[str, Any]) -> Layer:
    table = {name: value for name, value in others.items() if value is not None}
    for setting, value in zip(KEYWORDS, (env, network, target, head), strict=True):
        if value is not None:
            table[KEYWORDS[setting] if isinstance(value, Mapping) else setting] = value
    layer = settings.from_table(table)
    return {
        n: v.tolist() if isinstance(v, np.generic | np.ndarray) else v for n, v in layer.items()
    }


def stored_settings(run: str | None, given: Layer) -> Layer:
    """Returns the settings of a run or checkpoint that name code."""
    if run is None:
        return {}
    if run_info.exists(folder := Folder.at(run)):
        stored = run_info.read(folder).settings
    elif GIVEN or _objects_in(given):  # Reading a checkpoint is slow, since it needs torch.
        found = checkpoint.agents_at(run)
        stored = checkpoint.first_undamaged(found, lambda one: one.load(checkpoint.AGENT))["config"]
    else:
        stored = {}
    return {setting: stored[setting] for setting in KEYWORDS if setting in stored}


def with_names(given: Layer, stored: Layer) -> Layer:
    """Replaces each object by its name. It takes the place of one that a run could not store."""
    named = dict(given)
    for setting, value in _objects_in(given).items():
        if isinstance(value, gymnasium.Env) or not callable(value):
            wanted = (
                "an id, or a function that makes one" if setting == "env.id" else "a name or code"
            )
            raise InputError(f"{KEYWORDS[setting]}: give {wanted}, not a {type(value).__name__}")
        takes_arguments = (
            setting == "env.id" and "env.kwargs" in given and not isinstance(value, type)
        )
        if not (name := stored.get(setting, "")).startswith(UNNAMED):
            name = (not takes_arguments and _importable_name(value)) or _made_up_name(value)
        if name.startswith(UNNAMED):
            GIVEN[name] = value
        named[setting] = name
    return named


def objects_named(layer: Layer) -> dict[str, Any]:
    """Returns what another process needs beside these settings."""
    objects = {name: GIVEN[name] for setting in KEYWORDS if (name := layer.get(setting)) in GIVEN}
    if registered := gymnasium.registry.get(layer.get("env.id", "")):
        objects[registered.id] = registered
    return objects


@contextmanager
def lent_to(
    run: str, env: Any, network: Any, target: Any, head: Any, may_change: bool = True
) -> Iterator[Layer]:
    """Lends a stored run the objects that it lacks, and gives the settings that would change."""
    given, before = as_layer(env, network, target, head, {}), GIVEN.copy()
    stored = stored_settings(run, given) if given else {}
    # If the run's own environment is at hand, another function means another game.
    is_other = GIVEN.get(stored.get("env.id", ""), new := given.get("env.id")) is not new
    named = with_names(given, stored | {"env.id": ""} if is_other and may_change else stored)
    try:
        yield {name: value for name, value in named.items() if value != stored.get(name)}
    finally:
        for name in (named[setting] for setting in _objects_in(given)):
            GIVEN.pop(name, None)
            if name in before:
                GIVEN[name] = before[name]


def within_limits(**numbers: Any) -> dict[str, Any]:
    checked = {}
    for name, value in numbers.items():
        kind, low, high = LIMITS[name]
        if value is None:
            continue
        if not (isinstance(value, Real) and low <= float(value) <= high and kind(value) == value):
            whole = "whole " * (kind is int)
            raise InputError(
                f"{name}: must be a {whole}number from {low:,} to {high:,} (got {value!r})"
            )
        checked[name] = kind(value)
    return checked


def can_be_imported(module: str) -> bool:
    """False for a notebook, a script, and a file that a tool has loaded from its path."""
    top = module.partition(".")[0]
    return top != "__main__" and any(finder.find_spec(top, None) for finder in sys.meta_path)


def _objects_in(given: Layer) -> Layer:
    return {name: given[name] for name in KEYWORDS if not isinstance(given.get(name, ""), str)}


def _importable_name(value: Any) -> str | None:
    module, name = getattr(value, "__module__", None) or "", getattr(value, "__qualname__", "")
    is_there = getattr(sys.modules.get(module), name, None) is value
    return f"{module}:{name}" if is_there and can_be_imported(module) else None


def _made_up_name(value: Any) -> str:
    words = re.sub(r"\W", "", getattr(value, "__name__", type(value).__name__))
    return f"{UNNAMED}{words}_{token_hex(4)}"
