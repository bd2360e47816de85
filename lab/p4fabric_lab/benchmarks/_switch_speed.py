"""How fast a target's switches are, as Linux hosts find them.

The loss-free rate is searched for as in RFC 2544, with 64-byte frames but shorter trials. As
a tester's would, its source and sink do as little as they can, since they share the switch's cores.
"""

import math
import socket
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from p4fabric_lab.experiment import Experiment
from p4fabric_lab.targets import Progress
from p4fabric_lab.targets.emulation.background import in_background
from p4fabric_lab.targets.emulation.fabrics import netns
from p4fabric_lab.targets.emulation.fabrics.bmv2 import Bmv2Fabric
from p4fabric_lab.targets.emulation.fabrics.live import LiveFabric
from p4fabric_lab.targets.emulation.linux_tcp.iperf import measure_tcp

_TCP_TRIALS = 4  # how many trials' time its one transfer takes
_BURST_PERIOD_S = 0.001
# What has not arrived by then was buffered, and not carried at the trial's rate.
_GRACE_S = 0.05
_SETTLING_S = 0.1
_TRIES = 2  # a machine may stall at any rate
_SLOWEST_PACKETS_PER_S = 2_000
_PRECISION = 1.05
_PAYLOAD_BYTES, _DISCARD_PORT = 18, 9
_UDP_SEGMENT, _DATAGRAMS_A_WRITE = 103, 64
_SINK_MAC = "02:00:00:00:ff:ff"


class _CabledBmv2(Bmv2Fabric):
    """On bare veths, so that BMv2 does not pay for the engine's links."""

    def _lay_links(self) -> None:
        self.testbed.cable(self.topology.links)

    def _traffic_manager(self, name: str) -> None:
        """Nor for HTB."""


def measure(progress: Progress, target: str, experiment: Experiment) -> tuple[float, float]:
    """Loss-free packets a second, and TCP's bits a second. A trial lasts the `duration`."""
    assert experiment.duration_ns
    trial_s = experiment.duration_ns / 1e9
    fabric = (LiveFabric if target == "live" else _CabledBmv2)(experiment, linux_hosts=True)
    testbed = fabric.testbed
    first, *_, last = (testbed.net[host.name] for host in experiment.topology.hosts)
    with in_background(fabric, progress) as background:
        progress.stage(f"Timing TCP on {target}")
        tcp_bps = measure_tcp(first, last, math.ceil(_TCP_TRIALS * trial_s)).received_bps
        progress.stage(f"Finding the loss-free rate of {target}")
        # It then counts each frame and drops it, as one for another host.
        last.cmd("ip link set dev", last.defaultIntf(), "address", _SINK_MAC)
        with testbed.inside(first.name):
            source = _frame_source(first.defaultIntf().name, last.IP())
        with source:
            received = partial(_received_frames, last)
            packets_per_s = highest_rate(partial(_carries, source, received, trial_s))
        background.finish()
    return packets_per_s, tcp_bps


def _frame_source(interface: str, destination: str) -> socket.socket:
    """The kernel cuts each write into datagrams, before the veth: a call for each would be slower
    than the engine.
    """
    netns.set_offload(interface, "tx", is_on=True)  # which that needs, before Linux 6.11
    netns.batch("ip", [f"link set dev {interface} gso_max_segs 1"])
    source = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    source.setsockopt(socket.SOL_UDP, _UDP_SEGMENT, _PAYLOAD_BYTES)
    source.connect((destination, _DISCARD_PORT))
    return source


def highest_rate(carries: Callable[[float], bool]) -> float:
    """From below, since a rate far too high leaves a long backlog. 0 if even the least fails."""

    def passes(rate: float) -> bool:
        return any(carries(rate) for _ in range(_TRIES))

    good, bad = 0.0, float(_SLOWEST_PACKETS_PER_S)
    while passes(bad):
        good, bad = bad, 4 * bad
    while good and bad / good > _PRECISION:
        middle = math.sqrt(good * bad)
        good, bad = (middle, bad) if passes(middle) else (good, middle)
    return good


def _carries(
    source: socket.socket, received: Callable[[], int], trial_s: float, packets_per_s: float
) -> bool:
    """A rate that the source itself cannot keep up fails too."""
    before = -1
    while before != (before := received()):
        time.sleep(_SETTLING_S)
    wanted, sent, began_s = math.ceil(packets_per_s * trial_s), 0, time.monotonic()
    deadline_s = began_s + trial_s + _GRACE_S
    while sent < wanted and (now_s := time.monotonic()) < deadline_s:
        due = min(wanted, math.ceil((now_s - began_s) * packets_per_s))
        for start in range(sent, due, _DATAGRAMS_A_WRITE):
            source.send(bytes(_PAYLOAD_BYTES * min(_DATAGRAMS_A_WRITE, due - start)))
        sent = due
        time.sleep(max(0, now_s + _BURST_PERIOD_S - time.monotonic()))
    while sent == wanted and time.monotonic() < deadline_s:
        if received() - before >= wanted:
            return True
        time.sleep(_BURST_PERIOD_S)
    return False


def _received_frames(host: Any) -> int:
    rows = map(str.split, Path(f"/proc/{host.pid}/net/dev").read_text().splitlines())
    return next(int(row[2]) for row in rows if row[0] == f"{host.defaultIntf()}:")
