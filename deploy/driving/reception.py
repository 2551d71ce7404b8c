"""The driver's side of its desks: posts the status, and takes in requests to scale."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import partial
from queue import SimpleQueue

from common.errors import InputError
from deploy.driving.chore import Chore
from deploy.watch.desk import Desk
from deploy.watch.status import Status

ANSWERS_KEPT = 16


class Reception:
    def __init__(self, desks: Sequence[Desk], make_executor: Callable[[], Executor]) -> None:
        # A thread for each, so that an unreachable store does not silence the other.
        self._chores = {
            desk: Chore("status", make_executor(), desk.seconds_between_posts) for desk in desks
        }
        self._requests: SimpleQueue[tuple[str, int]] = SimpleQueue()
        self._posted = False
        self.answers: dict[str, str | None] = {}
        """By request: why it was refused, or None."""

    @property
    def failures(self) -> int:
        return sum(chore.failures for chore in self._chores.values())

    def post(self, status: Status) -> None:
        for desk, chore in self._chores.items():
            if chore.is_due() or not self._posted:
                chore.begin(partial(self._exchange, desk, status))
        self._posted = True

    def post_last(self, status: Status) -> None:
        for desk, chore in self._chores.items():
            chore.begin(partial(desk.post, status))
        for chore in self._chores.values():
            chore.wait()

    def serve(self, scale: Callable[[int], None]) -> None:
        while not self._requests.empty():
            name, actors = self._requests.get()
            refusal = None
            try:
                scale(actors)
            except InputError as error:
                refusal = str(error)
            self.answers = dict([*self.answers.items(), (name, refusal)][-ANSWERS_KEPT:])

    def _exchange(self, desk: Desk, status: Status) -> None:
        for request in desk.collect().items():
            self._requests.put(request)
        desk.post(status)
