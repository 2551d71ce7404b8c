"""Nodes that come and go, each in a network namespace of its own, with no disk in common."""

import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.e2e.clusters import Cluster, Job
from tests.e2e.harness import (
    SMALL,
    checkpoints,
    eventually,
    manifest,
    program,
    require_namespaces,
    workers,
)


class Network:
    """Hosts joined by a bridge, with no route anywhere else. The first has the bridge."""

    def __init__(self, stack):
        self._stack, self._holders = stack, []
        self.first = self._new_host()
        self._ip(0, "link add hub type bridge", "addr add 10.77.0.1/24 dev hub", "link set hub up")

    def add_host(self):
        prefix, number = self._new_host(), len(self._holders) - 1
        wire = f"link add wire{number} type veth peer name eth0 netns {self._holders[-1].pid}"
        self._ip(0, wire, f"link set wire{number} master hub up")
        self._ip(number, f"addr add 10.77.0.{number + 1}/24 dev eth0", "link set eth0 up")
        return number, prefix

    def unplug(self, number):
        self._ip(0, f"link set wire{number} down")

    def _new_host(self):
        holder = self._stack.enter_context(
            subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE)
        )
        namespace, ours = Path(f"/proc/{holder.pid}/ns/net"), Path("/proc/self/ns/net")
        eventually(lambda: namespace.readlink() != ours.readlink())
        self._holders.append(holder)
        self._ip(-1, "link set lo up")
        return ["nsenter", f"--net={namespace}"]

    def _ip(self, host, *commands):
        enter = ["nsenter", f"--net=/proc/{self._holders[host].pid}/ns/net"]
        for command in commands:
            subprocess.run([*enter, program("ip"), *command.split()], check=True)


@pytest.fixture
def network():
    require_namespaces()
    with ExitStack() as stack:
        yield Network(stack)


def join(cluster, network, hidden, cpus):
    number, prefix = network.add_host()
    hide = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o ro none "$0" && exec "$@"', hidden]
    flags = ["--num-cpus", cpus, "--node-ip-address", f"10.77.0.{number + 1}"]
    node = cluster.add_node(*flags, prefix=[*prefix, *hide])
    node.unplug = lambda: network.unplug(number)
    return node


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
        assert left.holds(*workers(resumed, "learner")) and left.holds(*workers(resumed, "replay"))
        assert resumed["actors"] == 1 and resumed["updates"] >= saved["updates"]
        job.until(lambda status: status["updates"] > before["updates"] + 1000)
        assert job.stop()["state"] == "stopped"
