"""Imports code that may be missing: the user's own, the optional extras and Flappy Bird."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from common.errors import InputError, last_line
from common.text import quote

# These mirror pyproject.toml. Hints name them directly, since flapx itself is not on PyPI.
REQUIREMENTS = {
    "atari": ["ale-py>=0.12.1,<1"],
    "s3": ["s3fs>=2026.9"],
    "onnx": ["onnx>=1.24,<2", "onnxruntime>=1.32,<2", "onnxscript>=0.7,<1"],
    "sweep": ["ray[tune]>=2.61,<3"],
    "tensorboard": ["tensorboard>=2.22,<3"],
    "video": ["av>=19"],
}
GAME_MODULE, GAME_REQUIREMENT = "flappy_bird_gymnasium", "flappy-bird-gymnasium==0.4.0"

UNNAMED = "unnamed:"
GIVEN: dict[str, Any] = {}
"""What `flapx.train` was given and cannot be imported, by the names in the settings."""
KEYWORDS = {
    "env.id": "env",
    "network.kind": "network",
    "learner.target": "target",
    "learner.loss": "head",
}
"""The settings that may name the user's own code, with the library's keyword for each."""


def is_own(name: str) -> bool:
    return ":" in name


def search_current_directory() -> None:
    """`python -m` looks for modules there, but the `flapx` script does not."""
    with suppress(FileNotFoundError):  # the directory has been removed
        if (here := str(Path.cwd())) not in sys.path:
            sys.path.append(here)


def import_own(name: str, setting: str) -> ModuleType:
    search_current_directory()
    module = name.partition(":")[0]
    try:
        return import_module(module)
    except Exception as error:
        cause = f"{type(error).__name__}: {last_line(error)}"
        raise InputError(f"{setting}: cannot import {module!r}: {cause}") from error


def choose[T](built_in: Mapping[str, T], name: str, setting: str) -> T:
    if not is_own(name):
        return built_in[name]
    if name in GIVEN:
        return GIVEN[name]
    if name.startswith(UNNAMED):
        what, keyword = name.removeprefix(UNNAMED).rpartition("_")[0], KEYWORDS[setting]
        raise InputError(
            f"{setting}: this run was given {what!r} as an object, which it does not store; "
            f"give it again as {keyword}=... to flapx.train, load_agent, evaluate or export"
        )
    module, function = import_own(name, setting), name.partition(":")[2]
    if not callable(getattr(module, function, None)):
        raise InputError(f"{setting}: {module.__name__} has no function {function!r}")
    return getattr(module, function)


def require_importable(names: Mapping[str, str]) -> None:
    """Checks each setting's `module:name`, so a typo is found before anything is written."""
    for setting, name in names.items():
        choose({}, name, setting)


def require(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"this needs flapx's {extra} extra, since {error.name or module} cannot be imported; "
            f"run: {_install_command(*REQUIREMENTS[extra])}"
        ) from error


def check_game_is_installed() -> None:
    if find_spec(GAME_MODULE) is None:
        # Without --no-deps, pip would try to compile pygame and install it over pygame-ce.
        command = _install_command("--no-deps", GAME_REQUIREMENT)
        raise InputError(f"Flappy Bird is not installed; run: {command}")


def require_game() -> Any:
    check_game_is_installed()
    return import_module(GAME_MODULE)


def _install_command(*arguments: str) -> str:
    command = [sys.executable, "-m", "pip", "install"]
    if find_spec("pip") is None:  # uv makes virtual environments without pip
        command = ["uv", "pip", "install", "--python", sys.executable]
    return " ".join(map(quote, [*command, *arguments]))
