"""Registers benchmarks.slow_env:SlowMountainCar-v0, which waits in each step."""

import time
from typing import Any

import gymnasium

ENV_ID, FAST_ENV_ID = "benchmarks.slow_env:SlowMountainCar-v0", "MountainCar-v0"
WAIT_SECONDS = 0.004


class SlowMountainCar(gymnasium.Wrapper):
    metadata = {"render_modes": []}  # noqa: RUF012

    def __init__(self, *_: Any) -> None:
        super().__init__(gymnasium.make(FAST_ENV_ID, disable_env_checker=True))

    def step(self, action: Any) -> Any:
        time.sleep(WAIT_SECONDS)
        return self.env.step(action)


gymnasium.register("SlowMountainCar-v0", SlowMountainCar)
