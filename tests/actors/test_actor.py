import pytest

from tests.helpers import TINY, make_config, train, wire


@pytest.mark.parametrize("n_step", [1, 3, 6])
def test_an_actor_that_leaves_hands_in_a_transition_for_every_decision(n_step):
    system = train(wire(make_config(**TINY, learner__n_step=n_step)), 10)
    system.actor.leave()
    decisions = 0
    for _ in range(100):
        system.actor.step()
        system.learner.step()
        report = system.actor.report()
        decisions += report.decisions
        assert not report.gone or len(system.replay.store) == decisions
    assert report.gone and system.replay.counts.decisions == decisions


def test_an_actor_plays_nothing_that_would_have_to_wait():
    system = train(wire(make_config(**TINY)), 10)
    for _ in range(200):
        system.actor.step()
    assert system.actor.report().decisions == system.replay.counts.decisions


def test_windows_can_stop_before_a_random_action():
    def share_of_whole_windows(**changes):
        config = make_config(**TINY, reward__near_miss=0, explore__decisions=0, **changes)
        store = train(wire(config), 100).replay.store
        return (abs(store.transitions(store.keys)["discount"] - 0.98**3) < 1e-4).mean()

    greedy, random = ({"explore__high": e, "explore__low": e} for e in (0, 1))
    plain = share_of_whole_windows(**random, learner__stop_at_random=False)
    assert share_of_whole_windows(**random) < plain - 0.1
    assert share_of_whole_windows(**greedy) > 0.8


def test_an_actor_that_was_idle_plays_with_the_newest_weights():
    system = train(wire(make_config(**TINY)), 10)
    for _ in range(200):  # until it is refused a turn
        system.actor.step()
    store, before = system.replay.store, system.replay.store.keys.stop
    for _ in range(200):
        system.learner.step()
    newest = system.weight_store.fetch(None).id.version
    for _ in range(10):
        system.actor.step()
    assert (
        newest > 20 and store.transitions(range(before, store.keys.stop))["version"][-1] == newest
    )
