"""A small key-value store in a named Ray actor, which every node of a cluster can reach."""

import hashlib
from typing import Any, Self

import ray
from ray.actor import ActorHandle
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from common.storage import Folder

NAMESPACE = "flapx"
ANSWER_SECONDS = 60  # The first call has to wait for the actor's process to start.


class RayKeyValueStore:
    """A store whose actor lives as long as its owner. Others see it as empty until it starts."""

    def __init__(self, name: str, owner: bool = False, prefix: str = "") -> None:
        self.name = name
        self._owner = owner
        self._prefix = prefix
        self._actor: ActorHandle | None = None

    @classmethod
    def of(cls, run: Folder, owner: bool = False) -> Self:
        return cls(hashlib.sha256(str(run).encode(errors="surrogateescape")).hexdigest(), owner)

    def __truediv__(self, name: str) -> Self:
        return type(self)(self.name, self._owner, f"{self._prefix}{name}/")

    def names(self) -> list[str]:
        keys = (key for key in self._call("keys") or [] if key.startswith(self._prefix))
        return [key.removeprefix(self._prefix) for key in keys]

    def read(self, name: str) -> bytes:
        if (data := self._call("get", self._prefix + name)) is None:
            raise FileNotFoundError(name)
        return data

    def write(self, name: str, data: bytes) -> None:
        self._call("put", self._prefix + name, data)

    def remove(self, name: str) -> None:
        self._call("delete", self._prefix + name)

    def _call(self, method: str, *arguments: object) -> Any:
        try:
            if (actor := self._actor or self._find_or_start()) is None:
                return None
            self._actor = actor
            return ray.get(getattr(actor, method).remote(*arguments), timeout=ANSWER_SECONDS)
        except RayError as error:
            self._actor = None  # It may be an earlier driver's actor, so look it up again.
            if self._owner:
                raise OSError(
                    f"Ray's actor for the run's status did not answer: {error}"
                ) from error
            return None

    def _find_or_start(self) -> ActorHandle | None:
        if not self._owner:
            try:
                return ray.get_actor(self.name, NAMESPACE)
            except ValueError:
                return None
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        remote = ray.remote(num_cpus=0, scheduling_strategy=here, enable_task_events=False)(_Values)
        return remote.options(name=self.name, namespace=NAMESPACE, get_if_exists=True).remote()


class _Values:
    def __init__(self) -> None:
        self._values: dict[str, bytes] = {}

    def keys(self) -> list[str]:
        return sorted(self._values)

    def get(self, key: str) -> bytes | None:
        return self._values.get(key)

    def put(self, key: str, data: bytes) -> None:
        self._values[key] = data

    def delete(self, key: str) -> None:
        self._values.pop(key, None)
