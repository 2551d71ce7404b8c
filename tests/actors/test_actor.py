import pytest

from tests.helpers import TINY, make_config, train, wire


@pytest.mark.parametrize("n_step", [1, 3, 6])
def test_an_actor_that_leaves_hands_in_a_transition_for_every_decision(n_step):
    system = train(wire(make_config(**TINY, learner__n_step=n_step)), 10)
    system.actor.leave()
    decisions = 0
    for _ in range(100):
        system.actor.step()
        system.trainer.step()
        report = system.actor.report()
        decisions += report.decisions
        assert not report.gone or len(system.replay.store) == decisions
    assert report.gone and system.replay.counts.decisions == decisions
