"""A run that ends while the evaluator is far behind the learner."""

import signal

import pytest

from actors.agent import load_agent
from actors.evaluator import Evaluator
from deploy import api
from deploy.driver import loop
from deploy.driver.signals import StopSignal
from tests.e2e.harness import checkpoints, manifest, read_status

SETTINGS = {
    "env.id": "CartPole-v1",
    "actor.games": 4,
    "replay.min_size": 200,
    "learner.record": False,
    "learner.prefetch": 2,
    "evaluator.games": 2,
    "evaluator.share": 1e-6,
}


def stopped_run(directory, monkeypatch, **changes):
    stop, absorb = StopSignal(), loop.Driver._absorb

    def stop_once_learning(driver, *arguments, **options):
        absorb(driver, *arguments, **options)
        if driver.progress.learner.updates:
            stop.received = signal.SIGINT

    monkeypatch.setattr(loop.Driver, "_absorb", stop_once_learning)
    with stop:
        api.train(SETTINGS | changes, run_dir=str(directory), serial=True, stop=stop)
    assert read_status(directory)["state"] == "stopped"
    return manifest(*checkpoints(directory, "final"))


def test_its_final_weights_can_become_the_best_agent(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "UNJUDGED_SECONDS", 0)
    final = stopped_run(tmp_path, monkeypatch)
    best = load_agent(tmp_path).source
    assert best.folder.name.endswith("best") and best.manifest.updates == final["updates"]


def test_a_young_run_stops_at_once(tmp_path, monkeypatch):
    stopped_run(tmp_path, monkeypatch)
    assert not checkpoints(tmp_path, "best")


@pytest.mark.parametrize("share", [1e-6, 0])
def test_ctrl_c_or_no_evaluator_skips_the_evaluation(tmp_path, monkeypatch, capsys, share):
    monkeypatch.setattr(loop, "UNJUDGED_SECONDS", 0)
    monkeypatch.setattr(Evaluator, "evaluate_final", lambda *_: signal.default_int_handler(2, None))
    stopped_run(tmp_path, monkeypatch, **{"evaluator.share": share})
    assert ("Ctrl-C skips" in capsys.readouterr().out) == bool(share)
    assert not checkpoints(tmp_path, "best")


@pytest.mark.parametrize(("unjudged", "is_judged"), [(0, True), (60, False)])
def test_a_finished_run_gives_its_last_round_longer(tmp_path, monkeypatch, unjudged, is_judged):
    monkeypatch.setattr(loop, "UNJUDGED_SECONDS", unjudged)
    monkeypatch.setattr(loop, "LEAST_EVALUATION_SECONDS", 0)
    api.train(SETTINGS | {"frames": 600}, run_dir=str(tmp_path), serial=True)
    assert bool(checkpoints(tmp_path, "best")) == is_judged
