"""Nodes that come and go, each in a network namespace of its own, with no disk in common."""

import json
import time
from contextlib import ExitStack

import pytest

from tests.e2e.clusters import Cluster, Job
from tests.e2e.harness import (
    SMALL,
    checkpoints,
    manifest,
    require_namespaces,
    workers,
)
from tests.e2e.network import Network, join

LIST_NODES = "ray", "list", "nodes", "--format", "json"


@pytest.fixture
def network():
    require_namespaces()
    with ExitStack() as stack:
        yield Network(stack)


@pytest.mark.long
def test_with_its_actors_node_gone_a_run_pauses_until_another_joins(network, tmp_path):
    with Cluster(head_cpus=1, host="10.77.0.1", prefix=network.first) as cluster:
        node = join(cluster, network, tmp_path, cpus=2)
        job = Job(cluster, tmp_path / "run", *SMALL, "--actors", 2, "--cluster.wait-seconds", 8)
        before = job.learning(180)
        assert all(map(node.holds, workers(before, "actor")))

        node.unplug()  # as a spot machine goes: without a word
        paused = job.until(lambda status: status["state"] == "paused" and not status["actors"])
        time.sleep(60)
        still = job.status()
        assert (still["state"], still["frames"]) == ("paused", paused["frames"])
        assert still["seconds"] - paused["seconds"] < 1
        node.kill()

        node = join(cluster, network, tmp_path, cpus=2)
        after = job.learning(180)
        assert all(map(node.holds, workers(after, "actor"))) and after["frames"] > paused["frames"]
        assert workers(after, "learner") == workers(before, "learner")
        assert job.stop()["state"] == "stopped"


@pytest.mark.long
def test_the_learner_takes_the_place_of_actors_when_its_node_is_lost(network, tmp_path):
    with Cluster(head_cpus=0, host="10.77.0.1", prefix=network.first) as cluster:
        nodes = [join(cluster, network, tmp_path, cpus=2) for _ in range(2)]
        job = Job(cluster, tmp_path / "run", *SMALL, "--actors", 3, "--checkpoint.seconds", 2)
        job.learning(180)
        before = job.until(lambda status: status["checkpoint_saved_at"])
        lost, left = sorted(nodes, key=lambda node: not node.holds(*workers(before, "learner")))
        saved = manifest(checkpoints(job.run_dir, "periodic")[-1])
        lost.unplug()
        job.until(lambda status: status["state"] == "paused")
        resumed = job.until(lambda status: status["state"] == "training", 180)
        states = [node["state"] for node in json.loads(cluster.run(*LIST_NODES))]
        assert states == ["ALIVE"] * 3, "the run waited for Ray to miss the node"
        assert left.holds(*workers(resumed, "learner")) and left.holds(*workers(resumed, "replay"))
        assert resumed["actors"] == 1 and resumed["updates"] >= saved["updates"]
        job.until(lambda status: status["updates"] > before["updates"] + 1000)
        assert job.stop()["state"] == "stopped"


@pytest.mark.long
@pytest.mark.parametrize("spare_nodes", [0, 1])
def test_a_node_that_is_cut_off_only_briefly_is_used_again(network, tmp_path, spare_nodes):
    with Cluster(head_cpus=0, host="10.77.0.1", prefix=network.first) as cluster:
        nodes = [join(cluster, network, tmp_path, cpus=2) for _ in range(1 + spare_nodes)]
        actors = 2 * len(nodes) - 1
        job = Job(cluster, tmp_path / "run", *SMALL, "--actors", actors, "--checkpoint.seconds", 2)
        before = job.learning(180)
        node = next(node for node in nodes if node.holds(*workers(before, "learner")))
        node.unplug()
        job.until(lambda status: workers(status, "learner") != workers(before, "learner"))
        node.plug_in()
        assert job.learning(180)["actors"] == actors
        job.until(lambda status: status["updates"] > before["updates"])
        assert job.stop()["state"] == "stopped"
