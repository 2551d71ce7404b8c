"""The autoscaler, on a made-up run whose learner can use so many decisions a second."""

from types import SimpleNamespace

import pytest

from common.errors import InputError
from deploy.driver import autoscaling
from deploy.driver.autoscaling import Autoscaler
from deploy.monitoring.progress import Totals


@pytest.mark.parametrize(
    ("limits", "actors"),
    [
        ({"learner": 50}, 1),
        ({"learner": 1000}, 8),
        ({"cores": 3}, 3),
        ({"memory": 5}, 4),
        ({"simulator": 200}, 4),
    ],
    ids=str,
)
def test_it_grows_until_something_else_is_the_limit(limits, actors, monkeypatch):
    limit = dict.fromkeys(("learner", "cores", "memory", "simulator"), 10**6) | limits
    runtime = SimpleNamespace(actors=1, workers=list)
    runtime.scale = lambda count: setattr(runtime, "actors", count)
    progress = SimpleNamespace(trained=True, stages={"actor": Totals(), "learner": Totals()})

    def check_scale(count):
        if count > limit["memory"]:
            raise InputError("too little memory")

    scaler = Autoscaler(runtime, progress, lambda count: limit["cores"] - count, check_scale)
    for second in range(100):
        monkeypatch.setattr(autoscaling, "awake_time", lambda second=second: second)
        supply = min(100 * runtime.actors, limit["simulator"])
        rate = min(supply, limit["learner"])
        for role, busy in (("actor", rate / supply), ("learner", rate / limit["learner"])):
            items, was_busy, waited = progress.stages[role]
            progress.stages[role] = Totals(items + rate, was_busy + busy, waited + 1 - busy)
        scaler.review()
    assert runtime.actors == actors
