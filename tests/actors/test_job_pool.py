"""Sharing jobs among processes, and scoring on several cores."""

import os
import signal
import subprocess
import sys
from contextlib import closing
from functools import partial

import psutil
import pytest

from actors import job_pool
from actors.agent import load_agent
from actors.job_pool import JobPool
from actors.scoring import EvalRollout, score
from tests.e2e.harness import ROOT, eventually, require_linux
from tests.jobs import square


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(job_pool, "PATIENCE_SECONDS", 0)


@pytest.mark.parametrize("helpers_die", [False, True])
def test_results_keep_the_jobs_order_whoever_does_them(tmp_path, caplog, helpers_die):
    before = psutil.Process().children()
    work = partial(square, os.getpid(), tmp_path / "flag", helpers_die)
    with closing(JobPool(work, range(6), helpers=2)) as pool:
        list(pool.steps())
    squares, processes = zip(*pool.results(), strict=True)
    assert squares == (0, 1, 4, 9, 16, 25)
    assert (set(processes) == {os.getpid()}) == helpers_die == ("has failed" in caplog.text)
    assert psutil.Process().children() == before


def test_a_script_needs_no_main_guard_and_its_helper_outlives_ctrl_c_but_not_the_script(tmp_path):
    require_linux()
    (script := tmp_path / "script.py").write_text(
        f"""
import os, signal, sys
sys.path.insert(0, {str(ROOT)!r})
from actors.job_pool import JobPool
from tests.jobs import count_for_ever
signal.signal(signal.SIGINT, lambda *_: None)
pool, signalled_at = JobPool(count_for_ever, range(2), helpers=1), None
for _ in pool.steps():
    for steps, helper in pool.results()[1:]:
        if signalled_at is None:
            signalled_at = steps
            os.killpg(0, signal.SIGINT)
        if steps > signalled_at + 20:
            print(helper, flush=True)
            os.kill(os.getpid(), signal.SIGKILL)
"""
    )
    result = subprocess.run(
        [sys.executable, script], capture_output=True, start_new_session=True, timeout=60
    )
    assert (result.returncode, result.stderr) == (-signal.SIGKILL, b"")

    def has_ended():
        try:
            return psutil.Process(int(result.stdout)).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    eventually(has_ended)


def test_the_real_game_scores_the_same_on_any_number_of_cores(monkeypatch):
    agent, limits = load_agent(ROOT / "tests/stored/format-1/pixels"), (5, 2)
    alone = score(agent, "real", 3, lambda _: False, *limits)
    own_rollouts, step = set(), EvalRollout.step
    monkeypatch.setattr(EvalRollout, "step", lambda self: own_rollouts.add(self) or step(self))

    def wait_for_the_helper(so_far):
        eventually(lambda: so_far().deaths)
        return False

    shared = score(agent, "real", 3, wait_for_the_helper, *limits, cores=4)
    assert len(own_rollouts) == 1 and len(shared.episodes) == 5
    assert shared.episodes.tolist() == alone.episodes.tolist() and shared.skill == alone.skill
