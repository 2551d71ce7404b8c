"""Status, scaling and Prometheus, on a local run."""

import json
import re

import pytest

from tests.e2e.harness import (
    MANIFESTS,
    SMALL,
    LiveRun,
    eventually,
    flapx,
    scrape,
    workers,
)
from tests.e2e.servers import prometheus

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    flags = [*SMALL, "--actors", 1, "--checkpoint.seconds", 1]
    with LiveRun(tmp_path_factory.mktemp("watch") / "watched", *flags) as run:
        run.learning()
        yield run


def test_prometheus_answers_every_dashboard_query(run, tmp_path):
    def answer(expression):
        series = query(expression.replace("$run", "watched").replace("$__rate_interval", "1m"))
        return series and all(one["value"][1] != "NaN" for one in series)

    panels = json.loads((MANIFESTS / "grafana-dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    queries += set(re.findall(r"flapx_\w+", (MANIFESTS / "alerts.yml").read_text()))
    with prometheus(tmp_path) as query:
        eventually(
            lambda: all(map(answer, queries)), 90, lambda: [q for q in queries if not answer(q)]
        )
    assert len(queries) > 25


def test_status_names_the_bottleneck(run):
    status = json.loads(flapx("status", run.directory, "--json").stdout)
    assert (status["state"], status["actors"]) == ("training", 1)
    waiting = {
        role: status["stages"][role]["waiting_share"] for role in ("actor", "replay", "learner")
    }
    assert waiting[status["bottleneck"]] == min(waiting.values()) < 0.9
    assert all(worker["pid"] and worker["node"] for worker in status["workers"])
    text = flapx("status", run.directory).stdout
    assert re.search(r"learner +1 +0 +0 +\d+% +[\d,]+ updates/s", text) and "bottleneck: " in text


def test_scaling_up_and_down_loses_nothing_and_adds_no_series(run):
    series = set(
        scrape(run.until(lambda status: status["best_skill"] and status["checkpoint_saved_at"]))
    )
    flapx("scale", run.directory, 4)
    status = run.until(lambda status: status["actors"] == 4)
    assert set(scrape(status)) == series
    assert "GB of memory" in flapx("scale", run.directory, 4000, code=2).stderr
    flapx("scale", run.directory, 2)
    run.until(lambda status: len(workers(status, "actor")) == 2)
    run.learning()
    run.process.terminate()
    final = run.wait()
    played, stored = final["stages"]["actor"]["items"], final["decisions"]
    assert 0 <= played - stored <= 2 * 2 * 32 * 16  # what the last two actors had in hand
    assert not any(stage["restarts"] for stage in final["stages"].values())
    assert "resume it with --actors 3" in flapx("scale", run.directory, 3, code=2).stderr


def test_the_count_survives_a_resume_and_a_dead_driver_shows(run):
    with LiveRun(run.directory, "--resume", "--replay.ratio", 50) as resumed:
        assert resumed.learning()["actors_wanted"] == 2
        resumed.until(lambda status: status["bottleneck"] == "learner")
        assert "More actors cannot help" in flapx("scale", run.directory, 3).stdout
    assert json.loads(flapx("status", run.directory, "--json").stdout)["state"] == "lost"
