"""flapx as a library; see docs/library.md. Importing it registers the simulator with Gymnasium."""

from importlib.util import find_spec
from pathlib import Path

import gymnasium

for _name in ("actors", "common", "deploy", "learner", "replay"):
    _found = find_spec(_name)
    if (
        _found
        and Path(_found.origin or "").resolve().parent.parent != Path(__file__).resolve().parent
    ):
        _where = _found.origin or next(iter(_found.submodule_search_locations or ()))
        raise ImportError(f"{_where} hides flapx's own package {_name!r}; give it another name")

from common import VERSION as __version__
from common.errors import FlapxError, InputError
from deploy.library import Run, evaluate, export, load_agent, open_run, train

__all__ = [
    "FlapxError",
    "InputError",
    "Run",
    "__version__",
    "evaluate",
    "export",
    "load_agent",
    "open_run",
    "train",
]

# The entry points are names, so that numba is imported only when an environment is made.
gymnasium.register(
    "flapx/FlappyBird-v0",
    entry_point="actors.envs.flappy.gymnasium_env:FlappyEnv",
    vector_entry_point="actors.envs.flappy.gymnasium_env:FlappyVectorEnv",
)
