"""flapx as a library. Importing it registers the simulator with Gymnasium."""

import gymnasium

# The entry points are names, so that numba is imported only when an environment is made.
gymnasium.register(
    "flapx/FlappyBird-v0",
    entry_point="actors.envs.flappy.gymnasium_env:FlappyEnv",
    vector_entry_point="actors.envs.flappy.gymnasium_env:FlappyVectorEnv",
)
