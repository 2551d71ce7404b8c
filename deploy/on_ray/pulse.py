"""What a Ray actor answers when the driver polls it."""

import os
from typing import NamedTuple, Self

import ray

from actors.envs.calls import EnvCall
from deploy.runtime import Heartbeat


class Pulse(NamedTuple):
    pid: int
    node: str
    heartbeat: Heartbeat | None
    """None while the worker is starting, or is in a long step."""
    env_call: int | None
    """The number of the call into an environment that is under way."""

    @classmethod
    def here(cls, heartbeat: Heartbeat | None) -> Self:
        return cls(
            os.getpid(), ray.get_runtime_context().get_node_id(), heartbeat, EnvCall.under_way
        )
