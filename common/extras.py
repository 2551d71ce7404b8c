"""Dependencies that may be missing: the extras and the game. Each is imported where it is used."""

import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from common.errors import InputError
from common.shell import quote

# As in pyproject.toml. Naming these works however flapx was installed; it is not on PyPI itself.
REQUIREMENTS = {
    "s3": ["s3fs>=2026.9"],
    "onnx": ["onnx>=1.24,<2", "onnxruntime>=1.32,<2", "onnxscript>=0.7,<1"],
    "sweep": ["ray[tune]>=2.61,<3"],
    "tensorboard": ["tensorboard>=2.22,<3"],
    "video": ["av>=19"],
}
GAME_MODULE, GAME_REQUIREMENT = "flappy_bird_gymnasium", "flappy-bird-gymnasium==0.4.0"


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
        # With its dependencies, pip would try to compile pygame, and lay it over pygame-ce.
        command = _install_command("--no-deps", GAME_REQUIREMENT)
        raise InputError(f"Flappy Bird is not installed; run: {command}")


def require_game() -> Any:
    check_game_is_installed()
    return import_module(GAME_MODULE)


def _install_command(*arguments: str) -> str:
    command = [sys.executable, "-m", "pip", "install"]
    if find_spec("pip") is None:  # uv makes environments without it
        command = ["uv", "pip", "install", "--python", sys.executable]
    return " ".join(map(quote, [*command, *arguments]))
