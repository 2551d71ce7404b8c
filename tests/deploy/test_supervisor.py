"""The supervisor, with stand-ins for Ray's actors and a clock that the test turns."""

from types import SimpleNamespace

import pytest
from ray.exceptions import ActorDiedError, ActorUnavailableError, RayTaskError

from common.errors import Diverged, FlapxError
from common.reports import ActorReport
from deploy.runtime.base import EVALUATOR, LEARNER, REPLAY, WorkerId, WorkerReport
from deploy.runtime.ray import supervisor as module
from deploy.runtime.ray.actors import Heartbeat
from deploy.runtime.ray.supervisor import RestartPolicy, Supervisor

ACTOR, SECOND_ACTOR = WorkerId("actor", 0), WorkerId("actor", 1)
EVERYONE = [REPLAY, LEARNER, ACTOR]


class FakeActor:
    """It is its own reply to a poll. `answer` is a heartbeat or an error; None is silence."""

    def __init__(self, worker):
        self.worker, self.killed, self.orders = worker, False, ()
        self.poll = SimpleNamespace(remote=self._poll)
        self.work()

    def work(self, gone=False, env_call=None):
        report = WorkerReport(self.worker, 0, 0, ActorReport(1, 0.1, gone))
        self.answer = Heartbeat(1, "node", None if env_call else report, env_call)

    def _poll(self, *orders):
        self.orders = orders
        return self

    def get(self):
        if isinstance(self.answer, Exception):
            raise self.answer
        return self.answer


class Cluster:
    def __init__(self, monkeypatch):
        self.now, self.actors, self.starts_workers, self.wanted = 0.0, {}, True, EVERYONE
        ray = SimpleNamespace(
            wait=lambda polls, **_: ([poll for poll in polls if poll.answer is not None], []),
            get=FakeActor.get,
            kill=lambda actor: setattr(actor, "killed", True),
        )
        monkeypatch.setattr(module, "ray", ray)
        monkeypatch.setattr(module, "awake_time", lambda: self.now)
        self.supervisor = Supervisor(self._launch, hang_seconds=30)

    def _launch(self, worker):
        actor = self.actors[worker] = FakeActor(worker)
        actor.answer = actor.answer if self.starts_workers else None
        return actor

    def run(self, seconds):
        for _ in range(seconds):
            self.now += 1
            self.supervisor.reconcile(self.wanted)
            self.supervisor.check_starts(patience=60, lacks_room=False)
            self.supervisor.listen(timeout=0)


@pytest.fixture
def cluster(monkeypatch):
    return Cluster(monkeypatch)


def raised(error):
    return RayTaskError("poll", "", error, proctitle="test", pid=1, ip="here")


@pytest.mark.parametrize(
    ("answer", "survives_for"),
    [
        (ActorDiedError(), 0),
        (raised(KeyError("bug")), 0),
        (None, 10),
        (ActorUnavailableError("a network fault", None), 10),
        (Heartbeat(1, "node", None, env_call=7), 31),
    ],
    ids=["dead", "raising", "frozen", "unreachable", "hung environment"],
)
def test_a_failed_worker_is_replaced_in_its_time_and_no_other(cluster, answer, survives_for):
    cluster.run(5)
    before = cluster.actors.copy()
    before[ACTOR].answer = answer
    cluster.run(survives_for)
    assert not before[ACTOR].killed
    cluster.run(3)
    assert [worker for worker, actor in before.items() if actor.killed] == [ACTOR]
    assert cluster.supervisor.running(ACTOR).actor is not before[ACTOR]
    assert cluster.supervisor.restarts == {"actor": 1}


@pytest.mark.parametrize(
    ("silent", "nodes"), [([LEARNER], set()), ([LEARNER, REPLAY], set()), (EVERYONE, {"node"})]
)
def test_a_node_counts_as_silent_only_if_no_worker_on_it_answers(cluster, silent, nodes):
    cluster.run(5)
    for worker in silent:
        cluster.actors[worker].answer = None
    cluster.run(13)
    assert cluster.supervisor.restarts["learner"] == 1
    assert cluster.supervisor.silent_nodes == nodes


def test_workers_that_die_together_do_not_make_their_node_silent(cluster):
    cluster.run(5)
    for actor in cluster.actors.values():
        actor.answer = ActorDiedError()
    cluster.run(13)
    assert cluster.supervisor.restarts.total() == 3 and not cluster.supervisor.silent_nodes


def test_a_long_step_of_many_short_calls_is_no_hang(cluster):
    cluster.run(1)
    for call in range(1, 700):
        cluster.actors[ACTOR].work(env_call=call)
        cluster.run(1)
    assert not cluster.supervisor.restarts


def test_a_surplus_actor_hands_in_its_play_before_it_is_killed(cluster):
    cluster.wanted = [*EVERYONE, SECOND_ACTOR]
    cluster.run(2)
    cluster.wanted, surplus = EVERYONE, cluster.actors[SECOND_ACTOR]
    cluster.run(5)
    assert surplus.orders[1] is True and not surplus.killed
    surplus.work(gone=True)
    cluster.run(1)
    assert surplus.killed and not cluster.supervisor.restarts


def test_workers_are_told_of_the_replay_server_and_of_its_loss(cluster):
    cluster.run(1)
    server = cluster.supervisor.replay_actor = cluster.actors[REPLAY]
    cluster.run(1)
    assert cluster.actors[LEARNER].orders[0] is server
    server.answer = ActorDiedError()
    cluster.run(2)
    assert cluster.actors[LEARNER].orders[0] is None


def test_an_error_that_would_only_come_again_ends_the_run(cluster):
    cluster.run(1)
    cluster.actors[LEARNER].answer = raised(Diverged("training diverged"))
    with pytest.raises(Diverged):
        cluster.run(1)


def test_workers_that_never_come_up_end_the_run_with_a_message(cluster):
    cluster.starts_workers = False
    cluster.run(60)
    with pytest.raises(FlapxError, match="Ray did not start replay, learner, actor 0 within 60 s"):
        cluster.run(3)


def test_an_evaluator_that_never_comes_up_gets_one_warning(cluster, caplog):
    cluster.run(1)
    cluster.starts_workers, cluster.wanted = False, [*EVERYONE, EVALUATOR]
    cluster.run(200)
    assert caplog.text.count("Ray did not start evaluator") == 1


@pytest.mark.parametrize(
    ("worker", "kind", "worked", "ends_at"),
    [
        (EVALUATOR, "error", 100, 3),
        (EVALUATOR, "error", 600, None),
        (EVALUATOR, "hang", 100, 2),
        (EVALUATOR, "death", 1, 10),
        (EVALUATOR, "death", 5, None),
        (LEARNER, "death", 50, 10),
        (LEARNER, "death", 600, None),
    ],
)
def test_only_failures_without_progress_end_the_run(worker, kind, worked, ends_at):
    restart_policy = RestartPolicy()
    outcomes = (restart_policy.record_failure(worker, kind, worked) for _ in range(10_000))
    assert next(filter(None, outcomes), None) == ends_at


def test_a_learner_that_reaches_checkpoints_is_always_replaced():
    restart_policy = RestartPolicy()
    for _ in range(100):
        restart_policy.note_checkpoint()
        assert not restart_policy.record_failure(LEARNER, "death", 50)
