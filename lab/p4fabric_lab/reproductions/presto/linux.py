"""Linux's own TCP through Presto in Mininet, over two paths of unlike delays."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from p4fabric_lab.reproductions import Claim, Simulate, at_most
from p4fabric_lab.reproductions._linux import intact_file, on_each_target, overloads
from p4fabric_lab.results.parts import Line, Part

if TYPE_CHECKING:
    from p4fabric_lab.targets.emulation.linux_tcp import Trial

_FILE_BYTES, _IPERF_S = 10_000_000, 1
_DELAYS_MS = {
    ("h1", "leaf1"): 1,
    ("h2", "leaf2"): 1,
    ("leaf1", "spine1"): 1,
    ("leaf1", "spine2"): 6,
    ("leaf2", "spine1"): 1,
    ("leaf2", "spine2"): 1,
}
_TOPOLOGY = {
    "hosts": ["h1", "h2"],
    "switches": ["leaf1", "leaf2", "spine1", "spine2"],
    "links": [{"ends": e, "rate": "15Mbps", "delay": f"{ms}ms"} for e, ms in _DELAYS_MS.items()],
}


def copy_file(target: str, file_bytes: int, *, reorder_buffer: bool = True) -> "Trial":
    from p4fabric_lab.targets.emulation.linux_tcp import try_linux_tcp  # which loads Mininet

    features = {"load_balancer": {"kind": "presto", "reorder_buffer": reorder_buffer}}
    keys = {"topology": _TOPOLOGY, "features": features}
    return try_linux_tcp(target, keys, ["h1"], "h2", seconds=_IPERF_S, file_bytes=file_bytes)


def _run(target: str, _: Simulate) -> Iterator[Claim | Part]:
    held, bare = (copy_file(target, _FILE_BYTES, reorder_buffer=on) for on in (True, False))
    yield from intact_file(held, _FILE_BYTES)
    share = 100 * held.out_of_order_packets / max(1, bare.out_of_order_packets)
    yield at_most("% of reordering that gets past the buffer", "none", share, 10)
    yield Line(
        f"The receiver's kernel got {held.out_of_order_packets:,} packets out of order "
        f"with the buffer, and {bare.out_of_order_packets:,} without."
    )
    yield from overloads({"With the buffer": held.health, "Without the buffer": bare.health})


STUDIES = on_each_target(
    "A file by Linux's CUBIC",
    "two hosts at 15 Mb/s, in real time. One of their two paths is 5 ms longer.",
    _run,
)
