"""Gives a worker the replay server and the weight board as if they were in its own process."""

import time
from collections.abc import Callable

import ray
from ray.actor import ActorHandle
from ray.exceptions import RayError, RayTaskError

from common.messages import Chunk, Delivery, Receipt, Request, Weights, WeightsId

RETRY_SECONDS = 0.05


class HubProxy:
    """If the hub is lost, a call waits for its replacement and is made again."""

    def __init__(self) -> None:
        self.hub: ActorHandle | None = None

    def ask_turn(self, actor: int) -> Receipt:
        return self._persist(lambda hub: ray.get(hub.ask_turn.remote(actor)))

    def insert(self, chunk: Chunk) -> Receipt:
        return self._persist(lambda hub: ray.get(hub.insert.remote(chunk)))

    def sample(self, request: Request) -> Delivery:
        return self._persist(lambda hub: ray.get(hub.sample.remote(request)))

    def publish(self, weights: Weights) -> None:
        self._persist(lambda hub: ray.get(hub.publish.remote(weights)))

    def fetch(self, known: WeightsId | None, wait: bool = False) -> Weights | None:
        found = self._persist(lambda hub: ray.get(ray.get(hub.fetch.remote(known, wait))))
        return found[0] if found else None

    def _persist[T](self, call: Callable[[ActorHandle], T]) -> T:
        while True:
            try:
                if self.hub is not None:
                    return call(self.hub)
            except RayError as error:
                # An exception of our own is a bug. Ray's means a lost process or a lost object.
                if isinstance(error, RayTaskError) and not isinstance(error.cause, RayError):
                    raise
            time.sleep(RETRY_SECONDS)
