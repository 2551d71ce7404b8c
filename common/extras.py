"""Optional dependencies, which are imported only when they are used."""

import sys
from importlib import import_module
from typing import Any

from common.errors import InputError
from common.shell import quote

# As in pyproject.toml. Naming these works however flapx was installed; it is not on PyPI itself.
REQUIREMENTS = {
    "s3": ["s3fs>=2025.1"],
    "onnx": ["onnx>=1.17,<2", "onnxruntime>=1.20,<2", "onnxscript>=0.5,<1"],
    "sweep": ["ray[tune]>=2.61,<3"],
    "tensorboard": ["tensorboard>=2.18,<3"],
    "video": ["av>=14"],
}


def require(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        command = [sys.executable, "-m", "pip", "install", *REQUIREMENTS[extra]]
        raise InputError(
            f"this needs flapx's {extra} extra, since {error.name or module} cannot be imported; "
            f"run: {' '.join(map(quote, command))}"
        ) from error
