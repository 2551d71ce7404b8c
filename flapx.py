"""flapx as a library; see docs/library.md. Importing it registers the simulator with Gymnasium."""

import gymnasium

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
