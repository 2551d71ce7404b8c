"""Workers that die, hang or keep crashing, on real Ray."""

import os
import signal
import time

import pytest

from deploy.runtime.base import ROLES
from tests.e2e.harness import SMALL, LiveRun, checkpoints, manifest, scrape, workers

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    flags = ["--actors", 1, "--minutes", 60, "--checkpoint.seconds", 2, "--replay.save-seconds", 2]
    with LiveRun(tmp_path_factory.mktemp("faults") / "run", *SMALL, *flags) as run:
        run.until(
            lambda status: status["checkpoint_saved_at"] and status["replay_transitions"] > 45_000
        )
        yield run


def strike(run, role, number):
    saved = manifest(checkpoints(run.directory, "periodic")[-1])
    run.until(lambda status: status["updates"] >= saved["updates"])
    before = run.learning()
    counters = {name: value for name, value in scrape(before).items() if "_total" in name}
    (victim,) = workers(before, role)
    os.kill(victim["pid"], number)
    struck = time.monotonic()

    def replaced(status):
        assert status["frames"] >= before["frames"] and status["updates"] >= saved["updates"]
        return workers(status, role)[0]["pid"] not in (victim["pid"], None)

    run.until(replaced, 30)
    after = run.learning(30)
    after = run.until(lambda now: now["stages"][role]["items"] > after["stages"][role]["items"], 30)
    seconds = time.monotonic() - struck
    print(f"{signal.Signals(number).name} of the {role}: work flowed again after {seconds:.1f} s")
    assert seconds < 30

    for other, stage in after["stages"].items():
        assert stage["restarts"] - before["stages"][other]["restarts"] == (other == role)
    assert after["samples"] == 64 * after["updates"]
    assert after["decisions"] <= after["frames"] <= 2 * after["decisions"]
    assert after["epsilon"] < 1 and after["replay_transitions"] > 20_000  # reloaded, not refilled
    later = scrape(after)
    assert all(later[name] >= value for name, value in counters.items())
    run.until(
        lambda _: victim["pid"] not in {process.pid for process in run.family.processes()}, 30
    )


@pytest.mark.parametrize("role", ROLES)
def test_a_killed_worker_is_replaced(run, role, long):
    for _ in range(4 if long else 1):
        strike(run, role, signal.SIGKILL)


@pytest.mark.parametrize("role", ROLES)
def test_a_hung_worker_is_replaced(run, role, long):
    if role in ("actor", "evaluator") and not long:
        pytest.skip("only with --long")
    strike(run, role, signal.SIGSTOP)


def test_freezing_the_whole_run_restarts_nothing_and_spends_no_minutes(run, long):
    before = run.learning()
    run.family.signal(signal.SIGSTOP)
    time.sleep(120 if long else 15)
    run.family.signal(signal.SIGCONT)
    woken = run.until(lambda status: status["written_at"] > before["written_at"] + 15)
    assert woken["seconds"] - before["seconds"] < 6
    after = run.until(lambda status: status["seconds"] > woken["seconds"] + (20 if long else 3))
    assert after["workers"] == before["workers"] == run.learning()["workers"]


@pytest.mark.long
def test_a_worker_that_always_crashes_ends_the_run_with_its_error(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['actors.adder'] = None")
    with LiveRun(tmp_path / "run", *SMALL, "--actors", 1, PYTHONPATH=str(tmp_path)) as run:
        assert run.wait(code=1)["state"] == "failed"
    last = run.output.splitlines()[-1]
    assert (
        "actor 0 failed 3 times in a row" in last
        and "ModuleNotFoundError: import of actors.adder" in last
    )
    assert "rollout.py" in (run.directory / "logs" / "000001.log").read_text()
