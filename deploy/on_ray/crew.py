"""Keeps the wanted workers running as Ray actors: launches, retires and replaces them."""

import logging
from collections import Counter
from collections.abc import Callable

import ray
from ray.actor import ActorHandle
from ray.exceptions import RayTaskError

from common.errors import EnvFailure, FlapxError
from common.reports import ActorReport
from deploy.driving.clock import awake_time
from deploy.on_ray.allowance import RestartAllowance
from deploy.on_ray.member import Failure, Member
from deploy.runtime import REPLAY, Heartbeat, Role, WorkerId

POLL_SECONDS = 0.5
# Hundreds of actors are polled more rarely, but well within their lease: see host.py.
ACTOR_POLLS_PER_SECOND, LONGEST_POLL_SECONDS = 100, 2.5

log = logging.getLogger("flapx")


class Crew:
    def __init__(self, launch: Callable[[WorkerId], ActorHandle], hang_seconds: float) -> None:
        self._launch = launch
        self._hang_seconds = hang_seconds
        self._pending: set[WorkerId] = set()
        self._pending_since = awake_time()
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
                handle = self._launch(worker)
                self.members[worker] = Member(worker, handle, awake_time(), self._hang_seconds)

    def check_starts(self, patience: float, lacks_room: bool) -> None:
        """Ray tries for ever to start a process that fails before it has registered."""
        pending, now = self.pending(), awake_time()
        if lacks_room or not pending or not self._pending or self._pending - pending:
            self._pending_since = now
        self._pending = pending
        if now - self._pending_since <= patience:
            return
        names = ", ".join(map(str, sorted(pending, reverse=True)[:4]))
        problem = f"Ray did not start {names} within {patience:g} s; its raylet.err log may say why"
        if not {"actor", "replay", "learner"} <= {w.role for w in self.members.keys() - pending}:
            raise FlapxError(problem)
        log.warning("%s", problem)
        self._pending_since = float("inf")  # until the next change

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
        now = awake_time()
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
                    member.send_poll(awake_time(), self.hub)
            heartbeats += self._gather(members, timeout)
            workers = [member.id for member in members if member.poll is None]  # who answered
        return heartbeats

    def _gather(self, members: list[Member], timeout: float) -> list[Heartbeat]:
        polls = [member.poll for member in members if member.poll is not None]
        answered = set(ray.wait(polls, num_returns=len(polls), timeout=timeout)[0])
        now, heartbeats = awake_time(), []
        for member in members:
            news = member.read_poll(now) if member.poll in answered else member.check_for_hang(now)
            if isinstance(news, Failure):
                self._lose(member, news)
            elif news is not None:
                heartbeats.append(news)
                if isinstance(news.report, ActorReport) and news.report.gone:
                    self.dismiss(member)
        return heartbeats

    def _lose(self, member: Member, failure: Failure) -> None:
        """The next `reconcile` launches its replacement."""
        self.dismiss(member)
        cause = failure.error.cause if isinstance(failure.error, RayTaskError) else None
        if isinstance(cause, FlapxError) and not isinstance(cause, EnvFailure):
            raise cause
        if failure.error is not None:
            log.debug("%s", failure.error)
        if member.id not in self._wanted:
            return
        if streak := self.allowance.spend(member.id, failure.kind, member.worked_seconds):
            raise FlapxError(f"{member.id} failed {streak} times in a row; it {failure.summary}")
        log.warning("%s %s; starting a new one", member.id, failure.summary)
        self.restarts[member.id.role] += 1
