"""`python -m deploy.local`, on real Ray."""

import ipaddress
import os
import re
import signal
import subprocess
import urllib.request

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.e2e.harness import SMALL, LiveRun, checkpoints, eventually, manifest, program


def is_loopback(address):
    parsed = ipaddress.ip_address(address)
    return (getattr(parsed, "ipv4_mapped", None) or parsed).is_loopback


@pytest.fixture(scope="module")
def pixel_run(tmp_path_factory):
    """Under a name that a careless label or command would trip on."""
    directory = tmp_path_factory.mktemp("local") / 'my "run" [é]'
    flags = "--actors 2 --replay.min-size 1000 --checkpoint.seconds 1 --evaluator.deaths 3"
    with LiveRun(directory, *flags.split(), SDL_VIDEODRIVER="none", SDL_AUDIODRIVER="none") as run:
        run.until(lambda s: s["checkpoint_saved_at"] and s["best_skill"] and s["target_syncs"], 180)
        yield run


def scrape(run):
    return urllib.request.urlopen(run.learning()["metrics_url"]).read().decode()


def test_every_worker_is_a_process_of_its_own(pixel_run):
    workers = pixel_run.learning()["workers"]
    assert sorted(w["role"] for w in workers) == [
        "actor",
        "actor",
        "evaluator",
        "learner",
        "replay",
    ]
    pids = {worker["pid"] for worker in workers}
    assert len(pids) == 5 and pids < {process.pid for process in pixel_run.family.processes()}


def test_it_listens_on_loopback_only(pixel_run):
    listening = [
        connection.laddr.ip
        for process in pixel_run.family.processes()
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    ]
    assert len(listening) > 5 and all(map(is_loopback, listening))


def test_every_metric_has_a_value_and_the_runs_name(pixel_run):
    families = list(text_string_to_metric_families(scrape(pixel_run)))
    assert all(family.name.startswith("flapx_") and family.samples for family in families)
    samples = [sample for family in families for sample in family.samples]
    assert {sample.labels["run"] for sample in samples} == {pixel_run.directory.name}
    values = {sample.name: sample.value for sample in samples}
    assert values["flapx_actors"] == 2
    assert values["flapx_frames_total"] > values["flapx_decisions_total"] > 0
    assert values["flapx_learner_updates_total"] > 0 < values["flapx_replay_transitions"]
    assert values["flapx_checkpoint_last_success_timestamp_seconds"] > 10**9


def test_promtool_accepts_the_metrics(pixel_run):
    command = [program("promtool"), "check", "metrics"]
    result = subprocess.run(command, input=scrape(pixel_run), capture_output=True, text=True)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")


def test_it_prints_only_its_own_lines(pixel_run):
    for line in pixel_run.output.splitlines():
        assert re.match(r"(run|setup|metrics): |\d+:\d\d  \w+  skill ", line), line


def test_a_second_driver_is_refused(pixel_run):
    with LiveRun(pixel_run.directory, "--resume") as second:
        second.wait(code=2)
        assert f"in use by process {pixel_run.process.pid}" in second.output
    pixel_run.learning()


def test_ctrl_c_saves_and_leaves_nothing_behind(pixel_run):
    os.killpg(pixel_run.process.pid, signal.SIGINT)
    status = pixel_run.wait()
    assert not pixel_run.family.processes()
    saved = manifest(*checkpoints(pixel_run.directory, "final"))
    assert status["state"] == "stopped"
    assert (saved["updates"], saved["counts"][0]) == (status["updates"], status["frames"])
    assert f"--run-dir '{pixel_run.directory}' --resume" in pixel_run.output


@pytest.mark.long
def test_sigterm_to_the_group_saves_and_a_resume_goes_on(tmp_path):
    with LiveRun(tmp_path / "run", *SMALL) as run:
        run.until(lambda status: status["frames"] > 120_000)
        os.killpg(run.process.pid, signal.SIGTERM)
        stopped = run.wait()
        assert not run.family.processes()
    with LiveRun(run.directory, "--resume", "--frames", stopped["frames"] + 10_000) as run:
        finished = run.wait()
    assert finished["state"] == "finished"
    assert 10_000 <= finished["frames"] - stopped["frames"] < 12_000
    assert finished["replay_transitions"] > 45_000
    assert finished["epsilon"] == pytest.approx(stopped["epsilon"])


@pytest.mark.slow
def test_it_attempts_no_connection_beyond_loopback(tmp_path):
    trace = tmp_path / "trace"
    calls = "trace=connect,sendto,sendmsg,sendmmsg"
    strace = [program("strace"), "-f", "--seccomp-bpf", "-qq", "-e", calls, "-o", trace]
    with LiveRun(tmp_path / "run", *SMALL, "--minutes", "0.1", prefix=strace) as run:
        assert run.wait()["updates"] > 0
    addressed = [line for line in trace.read_text().splitlines() if "sa_family=AF_INET" in line]
    addresses = [re.search(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', line)[1] for line in addressed]
    assert len(addresses) > 10
    assert [a for a in addresses if not is_loopback(a)] == []
    assert [line for line in addressed if "htons(53)" in line] == []  # a lookup would travel on


@pytest.mark.long
def test_a_killed_driver_takes_its_processes_with_it(tmp_path):
    with LiveRun(tmp_path / "run", *SMALL) as run:
        run.learning()
        run.process.kill()
        eventually(lambda: not run.family.processes(), 30, run.family.processes)


@pytest.mark.long
def test_a_diverging_run_ends_with_one_line(tmp_path):
    flags = "--learner.optimizer sgd --learner.lr 1e30 --learner.loss squared"
    with LiveRun(tmp_path / "run", *SMALL, *flags.split()) as run:
        assert run.wait(code=1)["state"] == "failed"
    assert run.output.splitlines()[-1].startswith("flapx: training diverged")
    assert not checkpoints(run.directory, "final")
