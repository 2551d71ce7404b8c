"""Keeps the wanted workers running as Ray actors: launches, retires and replaces them."""

import logging
from collections import Counter
from collections.abc import Callable

import ray
from ray.actor import ActorHandle
from ray.exceptions import RayTaskError

from common.errors import FlapxError
from common.reports import ActorReport
from deploy.driving.clock import AwakeClock
from deploy.on_ray.allowance import RestartAllowance
from deploy.on_ray.member import Failure, Member
from deploy.runtime import REPLAY, Heartbeat, Role, WorkerId

POLL_SECONDS = 0.5
# Hundreds of actors are polled more rarely, but well within their lease: see host.py.
ACTOR_POLLS_PER_SECOND, LONGEST_POLL_SECONDS = 100, 2.5

log = logging.getLogger("flapx")


class Crew:
    def __init__(self, launch: Callable[[WorkerId], ActorHandle]) -> None:
        self._launch = launch
        self._clock = AwakeClock()
        self.allowance = RestartAllowance()
        self._wanted: set[WorkerId] = set()
        self.members: dict[WorkerId, Member] = {}
        self.hub: ActorHandle | None = None
        """The replay server that workers are to use; set once it has reloaded what was saved."""
        self.restarts: Counter[Role] = Counter()

    def running(self, worker: WorkerId) -> Member | None:
        member = self.members.get(worker)
        return member if member is not None and member.running else None

    def pending(self) -> set[WorkerId]:
        return {worker for worker, member in self.members.items() if member.info.state == "pending"}

    def reconcile(self, wanted: list[WorkerId]) -> None:
        self._wanted = set(wanted)
        for member in list(self.members.values()):
            if member.id not in self._wanted and not member.running:
                self.dismiss(member)
            elif member.id not in self._wanted:
                member.leaving = True  # it first hands in what it has played
        for worker in wanted:
            if worker not in self.members:
                self.members[worker] = Member(worker, self._launch(worker), self._clock.now())

    def stop_replacing(self) -> None:
        self._wanted = set()

    def dismiss(self, member: Member) -> None:
        ray.kill(member.handle)
        del self.members[member.id]
        if member.id == REPLAY:
            self.hub = None

    def dismiss_all(self, *roles: Role) -> None:
        for member in [m for m in self.members.values() if m.id.role in roles]:
            self.dismiss(member)

    def listen(self, timeout: float) -> list[Heartbeat]:
        now = self._clock.now()
        crowded = min(len(self.members) / ACTOR_POLLS_PER_SECOND, LONGEST_POLL_SECONDS)
        for member in self.members.values():
            seconds = max(POLL_SECONDS, crowded if member.id.role == "actor" else 0)
            # A worker learns of the hub from a poll, so that one does not wait.
            due = now - member.polled_at >= seconds or member.hub is not self.hub
            if member.poll is None and due:
                member.send_poll(now, self.hub)
        return self._gather(list(self.members.values()), timeout)

    def last_words(self, workers: list[WorkerId], timeout: float) -> list[Heartbeat]:
        """Up-to-date news. A poll on its way, and the one after it, can still bring older news."""
        heartbeats = []
        for _ in range(3):
            members = [self.members[worker] for worker in workers if worker in self.members]
            for member in members:
                if member.poll is None:
                    member.send_poll(self._clock.now(), self.hub)
            heartbeats += self._gather(members, timeout)
            workers = [member.id for member in members if member.poll is None]  # who answered
        return heartbeats

    def _gather(self, members: list[Member], timeout: float) -> list[Heartbeat]:
        polls = [member.poll for member in members if member.poll is not None]
        answered = set(ray.wait(polls, num_returns=len(polls), timeout=timeout)[0])
        now, heartbeats = self._clock.now(), []
        for member in members:
            news = member.read_poll(now) if member.poll in answered else member.check_for_hang(now)
            if isinstance(news, Failure):
                self._lose(member, news, now)
            elif news is not None:
                heartbeats.append(news)
                if isinstance(news.report, ActorReport) and news.report.gone:
                    self.dismiss(member)
        return heartbeats

    def _lose(self, member: Member, failure: Failure, now: float) -> None:
        """The next `reconcile` launches its replacement."""
        self.dismiss(member)
        if isinstance(failure.error, RayTaskError) and isinstance(failure.error.cause, FlapxError):
            raise failure.error.cause
        if failure.error is not None:
            log.debug("%s", failure.error)
        if member.id not in self._wanted:
            return
        worked = 0.0 if member.running_since is None else now - member.running_since
        if streak := self.allowance.spend(member.id, failure.error is not None, worked):
            raise FlapxError(f"{member.id} failed {streak} times in a row; it {failure.summary}")
        log.warning("%s %s; starting a new one", member.id, failure.summary)
        self.restarts[member.id.role] += 1
