"""Hosts for a cluster's nodes, each a network namespace of its own. It needs root."""

import os
import subprocess
from itertools import count
from pathlib import Path

from tests.e2e.harness import eventually, program


class Host:
    """A network namespace that lasts as long as the stack."""

    def __init__(self, stack):
        holder = subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE)
        self.pid = stack.enter_context(holder).pid
        self.namespace = Path(f"/proc/{self.pid}/ns/net")
        self.prefix = ["nsenter", f"--net={self.namespace}"]
        eventually(lambda: self.namespace.readlink() != Path("/proc/self/ns/net").readlink())
        self.ip("link set lo up")

    def ip(self, *commands):
        for command in commands:
            subprocess.run([*self.prefix, program("ip"), *command.split()], check=True)


class Network:
    """Hosts joined by a bridge, with no route anywhere else. The first has the bridge."""

    def __init__(self, stack):
        self._stack, self._hub, self._numbers = stack, Host(stack), count(1)
        self.first = self._hub.prefix
        self._hub.ip("link add hub type bridge", "addr add 10.77.0.1/24 dev hub", "link set hub up")

    def add_host(self):
        host, number = Host(self._stack), next(self._numbers)
        wire = f"link add wire{number} type veth peer name eth0 netns {host.pid}"
        self._hub.ip(wire, f"link set wire{number} master hub up")
        host.ip(f"addr add 10.77.0.{number + 1}/24 dev eth0", "link set eth0 up")
        return number, host.prefix

    def set_wire(self, number, state):
        self._hub.ip(f"link set wire{number} {state}")

    def move_to_first_host(self):
        """Moves this thread there, and so all that it starts from now on."""
        with self._hub.namespace.open() as namespace:
            os.setns(namespace, os.CLONE_NEWNET)


def join(cluster, network, hidden, cpus, *flags):
    """Adds a node on a new host, which cannot see the hidden folder."""
    number, prefix = network.add_host()
    hide = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o ro none "$0" && exec "$@"', hidden]
    flags = ["--num-cpus", cpus, "--node-ip-address", f"10.77.0.{number + 1}", *flags]
    node = cluster.add_node(*flags, prefix=[*prefix, *hide])
    node.unplug = lambda: network.set_wire(number, "down")
    node.plug_in = lambda: network.set_wire(number, "up")
    return node
