"""Hosts for a cluster's nodes, each a network namespace of its own. It needs root."""

import os
import subprocess
from pathlib import Path

from tests.e2e.harness import eventually, program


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

    def set_wire(self, number, state):
        self._ip(0, f"link set wire{number} {state}")

    def move_to_first_host(self):
        """Moves this thread there, and so all that it starts from now on."""
        with Path(f"/proc/{self._holders[0].pid}/ns/net").open() as namespace:
            os.setns(namespace, os.CLONE_NEWNET)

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


def join(cluster, network, hidden, cpus, *flags):
    """Adds a node on a new host, which cannot see the hidden folder."""
    number, prefix = network.add_host()
    hide = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o ro none "$0" && exec "$@"', hidden]
    flags = ["--num-cpus", cpus, "--node-ip-address", f"10.77.0.{number + 1}", *flags]
    node = cluster.add_node(*flags, prefix=[*prefix, *hide])
    node.unplug = lambda: network.set_wire(number, "down")
    node.plug_in = lambda: network.set_wire(number, "up")
    return node
