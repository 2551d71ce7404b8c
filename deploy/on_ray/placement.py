"""Where each worker may run, as options for Ray."""

from typing import Any, Protocol

from common.config import Config
from deploy.runtime import Role


class Placement(Protocol):
    def options(self, role: Role) -> dict[str, Any]: ...


class SharedCores:
    """On one machine nothing reserves a core: the rate limiter shares them out."""

    def __init__(self, config: Config) -> None:
        self._learner_gpus = int(config.learner.device == "cuda")

    def options(self, role: Role) -> dict[str, Any]:
        return {"num_cpus": 0, "num_gpus": self._learner_gpus if role == "learner" else 0}
