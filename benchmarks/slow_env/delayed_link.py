"""Two network namespaces, joined by a link that delays each packet. It needs root."""

import fcntl
import os
import struct
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from queue import SimpleQueue

from tests.e2e.network import Host

ADDRESSES = "10.77.0.1", "10.77.0.2"
TUNSETIFF, BARE_IP_PACKETS = 0x400454CA, 0x1001
PACKET_BYTES = 9000


@contextmanager
def delayed_hosts(seconds: float) -> Iterator[list[list[str]]]:
    """Yields each host's command prefix. The delay applies in each direction."""
    with ExitStack() as stack:
        prefixes, ends = zip(*(_host(stack, address) for address in ADDRESSES), strict=True)
        for source, target in (ends, ends[::-1]):
            packets: SimpleQueue[tuple[float, bytes]] = SimpleQueue()
            threading.Thread(target=_read, args=(source, packets, seconds), daemon=True).start()
            threading.Thread(target=_write, args=(target, packets), daemon=True).start()
        yield [*prefixes]


def _host(stack: ExitStack, address: str) -> tuple[list[str], int]:
    host = Host(stack)
    name, end = f"flapx{host.pid}", os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(end, TUNSETIFF, struct.pack("16sH", name.encode(), BARE_IP_PACKETS))
    subprocess.run(["ip", "link", "set", name, "netns", str(host.pid)], check=True)
    host.ip(f"addr add {address}/24 dev {name}", f"link set {name} mtu {PACKET_BYTES} up")
    return host.prefix, end


def _read(end: int, packets: SimpleQueue[tuple[float, bytes]], seconds: float) -> None:
    with suppress(OSError):  # The device goes with its namespace.
        while packet := os.read(end, PACKET_BYTES):
            packets.put((time.monotonic() + seconds, packet))


def _write(end: int, packets: SimpleQueue[tuple[float, bytes]]) -> None:
    while True:
        due, packet = packets.get()
        time.sleep(max(0, due - time.monotonic()))
        with suppress(OSError):
            os.write(end, packet)
