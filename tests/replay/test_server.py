"""The server, fed by real actors whose frames say where they come from."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from actors.actor import Actor
from actors.envs.base import StepResult
from common.messages import (
    Counts,
    InsertReply,
    PriorityUpdate,
    SampleRequest,
    Weights,
    WeightsId,
)
from common.networks import QNetwork
from common.spec import Spec
from deploy.runtime.executors import InlineExecutor
from learner.batches import BatchBuilder
from replay import server as server_module
from replay.flow_control import InsertCredits
from replay.server import ReplayServer
from tests.helpers import TINY, make_config, train, wire

SPEC = Spec((4,), "float32", (0.5, 0.5))
GAME, EPISODE, AGE, LAST_ACTION = range(4)
ATARI = {"env__size": 84, "env__stack": 4, "env__crop": "0,404,0,288"}
ROOMY = {"replay__band": 10**9, "replay__min_size": 1}


class LabelledGames:
    """Episodes end at random, and every decision earns 1."""

    def __init__(self, size, seed):
        self.rng = np.random.default_rng(seed)
        self.labels = np.zeros((size, 4), np.float32)
        self.labels[:, GAME] = np.arange(size) + 100 * (seed % 1000)

    def __len__(self):
        return len(self.labels)

    def reset(self, games):
        self.labels[games, EPISODE] += 1
        self.labels[games, AGE:] = 0
        return self.labels[games]

    def step(self, actions):
        self.labels[:, AGE] += 1
        self.labels[:, LAST_ACTION] = actions
        terminated, truncated = self.rng.random((2, len(self))) < 0.1
        ones = np.ones(len(self), int)
        return StepResult(
            self.labels.copy(), 1.0 * ones, ones, 0 * ones, terminated, truncated, 50 * ones
        )


def setup(**changes):
    base = TINY | ROOMY | {"reward__game": 1, "reward__death": 0, "learner__loss": "huber"}
    config = make_config(**base | {"learner__gamma": 1, "learner__stop_at_random": False} | changes)
    return config, ReplayServer(config, SPEC, 1, Counts())


def chunks(config, count, actor=0, incarnation=0):
    class Recorder(list):
        def exchange(self, request):
            self.extend([request.chunk] if request.chunk else [])
            return InsertReply(True, 1, 0, weights)

    sent, weights = Recorder(), Weights(WeightsId(0, 5), 0, QNetwork(config, SPEC).export_arrays())
    games = LabelledGames(config.actor.games, 10 * actor + incarnation)
    player = Actor(config, SPEC, games, actor, incarnation, 0, sent, InlineExecutor())
    while len(sent) < count:
        player.step()
    return sent


class Reader:
    """Samples as the learner does, and checks that each sample is a true stretch of one episode."""

    def __init__(self, config, server):
        self.config, self.server, self.seen = config, server, 0
        on_cpu = config.learner.model_copy(update={"device": "cpu"})
        self.supply = BatchBuilder(config.model_copy(update={"learner": on_cpu}), SPEC, lambda x: x)

    def check(self):
        reply = self.server.sample(SampleRequest(1, self.seen))
        for block in reply.blocks:
            self.seen = block.end
        for batch in self.supply.batches(reply):
            before, after = batch.observation.numpy(), batch.next_observation.numpy()
            for stack in (before, after):
                assert (stack[:, :AGE] == before[:, :AGE, :1]).all()
                ages = stack[:, AGE, -1:] - np.arange(self.config.env.stack)[::-1]
                assert (stack[:, AGE] == ages.clip(0)).all()
            steps = after[:, AGE, -1] - before[:, AGE, -1]
            assert ((steps >= 1) & (steps <= self.config.learner.n_step)).all()
            assert (batch.reward.numpy() == steps).all()
            assert (batch.action.numpy() == after[:, LAST_ACTION, -1])[steps == 1].all()
        return reply


@settings(max_examples=40)
@given(
    stack=st.integers(1, 4),
    n_step=st.integers(1, 5),
    decisions=st.integers(1, 6),
    seed=st.integers(0, 999),
)
def test_samples_are_true_through_wraps_gaps_retries_and_a_slow_actor(
    stack, n_step, decisions, seed
):
    config, server = setup(
        env__stack=stack,
        learner__n_step=n_step,
        actor__games=3,
        actor__chunk_decisions=decisions,
        replay__capacity=180,
    )
    rng, reader = np.random.default_rng(seed), Reader(config, server)
    queues = [chunks(config, 60, actor) for actor in range(2)]
    counted = sampled = 0
    for _ in range(60):
        chunk = queues[int(rng.random() < 0.1)].pop(0)
        if rng.random() < 0.1:
            continue
        for _ in range(rng.integers(1, 3)):
            assert server.insert(chunk).accepted
        counted += chunk.counts.decisions
        assert server.counts.decisions == counted
        assert max(len(server.store), len(server.store.frames)) <= 180
        if rng.random() < 0.5:
            sampled += reader.check().samples is not None
    assert sampled


def test_a_new_incarnation_starts_a_new_stream_and_the_old_one_is_ignored():
    config, server = setup(env__stack=3, learner__n_step=3)
    old, new = chunks(config, 3, incarnation=1), chunks(config, 3, incarnation=2)
    for chunk in (old[0], old[1], new[0], old[2], new[1]):
        server.insert(chunk)
    assert server.counts.decisions == 4 * 32
    assert Reader(config, server).check().samples is not None


def filled(**changes):
    config, server = setup(
        learner__n_step=1, learner__batch_size=4000, learner__prefetch=1, **changes
    )
    for chunk in chunks(config, 1):
        server.insert(replace(chunk, errors=np.ones(32, np.float32)))
    return config, server


def test_draws_follow_priorities_and_importance_undoes_them():
    _, server = filled(replay__alpha=0.5, replay__beta=1)
    priority_update = PriorityUpdate(np.array([3]), np.array([-(31.0**2)]))
    samples = server.sample(SampleRequest(1, 0, priority_update)).samples
    assert (samples.keys == 3).mean() == pytest.approx(0.5, abs=0.03)
    assert samples.importance[samples.keys == 3] == pytest.approx(1 / 31, rel=1e-3)
    assert samples.importance[samples.keys != 3] == pytest.approx(1)


def test_uniform_sampling_ignores_errors():
    _, server = filled(replay__sampling="uniform")
    samples = server.sample(
        SampleRequest(1, 0, PriorityUpdate(np.array([3]), np.array([1e6])))
    ).samples
    assert np.bincount(samples.keys.ravel()) == pytest.approx(np.full(32, 125), abs=45)
    assert (samples.importance == 1).all()


def test_errors_that_are_not_finite_never_enter_the_tree():
    config, server = filled()
    server.insert(replace(chunks(config, 1, actor=1)[0], errors=np.full(32, np.nan, np.float32)))
    priority_update = PriorityUpdate(np.arange(3), np.array([np.nan, np.inf, -np.inf]))
    assert np.isfinite(server.sample(SampleRequest(1, 0, priority_update)).samples.importance).all()
    assert (server.store.priorities(server.store.keys) > 0).all()


def test_stale_keys_and_those_of_another_server_change_nothing():
    config, server = setup(replay__capacity=300)
    for chunk in chunks(config, 20):
        server.insert(chunk)
    before, stale = server.store.priorities(server.store.keys), np.arange(server.store.keys.start)
    server.sample(SampleRequest(1, 0, PriorityUpdate(stale, np.full(len(stale), 99.0))))
    server.sample(
        SampleRequest(7, 0, PriorityUpdate(np.array(server.store.keys), np.full(len(before), 99.0)))
    )
    after = server.store.priorities(server.store.keys)
    assert len(stale) > 300 and ((after == before) | (after == 0)).all()  # 0 if its frame has gone


def test_a_learner_far_behind_catches_up_in_bounded_steps_before_it_gets_samples(monkeypatch):
    monkeypatch.setattr(server_module, "MAX_REPLY_BYTES", 100 * SPEC.frame_bytes)
    config, server = setup()
    for chunk in chunks(config, 10):
        server.insert(chunk)
    reader = Reader(config, server)
    deliveries = [reader.check() for _ in range(5)]
    assert deliveries[0].samples is None and deliveries[-1].samples is not None
    assert max(len(reply.blocks) for reply in deliveries) <= 3


def test_the_frame_budget_closes_the_door():
    config, server = setup(frames=40)
    assert [server.insert(chunk).accepted for chunk in chunks(config, 3)] == [True, True, False]


def test_counters_pass_two_to_the_32():
    config, _ = setup()
    server = ReplayServer(config, SPEC, 1, Counts(*[2**32 - 1] * 3))
    server.store.frames = server.store.keys = range(2**32 - 5, 2**32 - 5)
    for chunk in chunks(config, 2):
        server.insert(chunk)
    assert server.counts.frames == 2**32 + 63
    assert Reader(config, server).check().samples.keys.max() > 2**32


@pytest.mark.parametrize("capacity", [2000, 300])
def test_pages_restore_what_was_stored(capacity, monkeypatch):
    monkeypatch.setattr("replay.snapshots.PAGE_BYTES", 3000)
    config, server = setup(env__stack=2, learner__n_step=2, replay__capacity=600)
    sent = chunks(config, 31)
    for chunk in sent[:-1]:
        server.insert(chunk)
    config, restored = setup(env__stack=2, learner__n_step=2, replay__capacity=capacity)
    position = 0
    while page := server.export(position):
        restored.restore(page.data)
        position = page.frames.stop
    size = len(restored.store)
    assert size == len(server.store) or 200 < size <= capacity < len(server.store)
    theirs, ours = server.store.keys[-size:], restored.store.keys
    assert (restored.store.transitions(ours) == server.store.transitions(theirs)).all()
    assert restored.store.priorities(ours) == pytest.approx(server.store.priorities(theirs))
    restored.insert(sent[-1])
    assert Reader(config, restored).check().samples is not None


def test_a_pixel_transition_takes_under_8_kb_in_server_and_learner_together():
    """At its worst: an untrained bird's short episodes each add a frame."""
    system = train(wire(make_config("pixels", **TINY | ATARI, replay__ratio=0.1)), updates=20)
    store = system.replay.store
    assert store.frames.start > 0
    assert (store.bytes + len(store.frames) * system.spec.frame_bytes) / len(store) <= 8192


def test_pages_saved_with_priorities_can_be_sampled_uniformly():
    (_, saved), (_, uniform) = filled(), setup(replay__sampling="uniform")
    saved.store.reprioritize(np.array([3]), np.array([50.0]))
    uniform.restore(saved.export(0).data)
    assert uniform.store.priorities(uniform.store.keys).tolist() == [1] * 32


def test_credits_are_given_only_for_the_room_that_there_is_until_they_are_forgotten():
    config = make_config(**TINY, replay__ratio=1, replay__band=64)  # chunks of 32; 100 to fill
    server = ReplayServer(config, SPEC, 1, Counts())
    for _ in range(2):
        assert [server.request_credit(actor).accepted for actor in range(7)] == [True] * 5 + [
            False
        ] * 2
        server.credits.age()
        assert not server.request_credit(0).accepted
        server.credits.age()


def test_spare_credits_let_more_chunks_be_under_way():
    credits = InsertCredits()
    for actor in (0, 0, 1, 2):
        credits.begin(actor)
    credits.age()
    credits.end(0)
    credits.end(7)  # of an actor that has had none
    assert credits.counted == 3
    credits.spare = 2
    assert credits.counted == 1
    credits.age()
    assert credits.counted == 0
