"""How fast a target's switches are, as Linux hosts find them.

The loss-free rate is searched for as in RFC 2544, with 64-byte frames but shorter trials.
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
from p4fabric_lab.targets.emulation.bmv2_fabric import Bmv2Fabric
from p4fabric_lab.targets.emulation.iperf import measure_tcp
from p4fabric_lab.targets.emulation.live_fabric import LiveFabric
from p4fabric_lab.targets.emulation.session import in_background

_TCP_S = 4
_TRIAL_S = 1
_BURST_PERIOD_S = 0.001
# What has not arrived by then was buffered, and not carried at the trial's rate.
_GRACE_S = 0.05
_SETTLING_S = 0.1
_TRIES = 2  # a machine may stall at any rate
_SLOWEST_PACKETS_PER_S = 2_000
_PRECISION = 1.05
_PAYLOAD = bytes(18)
_DISCARD_PORT = 9


class _CabledBmv2(Bmv2Fabric):
    """On bare veths, so that BMv2 does not pay for the engine's links."""

    def _lay_links(self) -> None:
        self.testbed.cable(self.topology.links)

    def _traffic_manager(self, name: str) -> None:
        """Nor for HTB."""


def measure(progress: Progress, target: str, experiment: Experiment) -> tuple[float, float]:
    """Loss-free packets a second, and TCP's bits a second."""
    fabric = (LiveFabric if target == "live" else _CabledBmv2)(experiment, linux_hosts=True)
    first, *_, last = (fabric.testbed.net[host.name] for host in experiment.topology.hosts)
    with fabric.testbed.inside(first.name):
        sender = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    with sender, in_background(fabric, progress):
        progress.stage(f"Timing TCP on {target}")
        tcp_bps = measure_tcp(first, last, _TCP_S).received_bps
        progress.stage(f"Finding the loss-free rate of {target}")
        sender.connect((last.IP(), _DISCARD_PORT))
        last.cmd("ip address flush dev", last.defaultIntf())  # or it would answer each datagram
        return highest_rate(partial(_carries, sender, partial(_received_frames, last))), tcp_bps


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


def _carries(sender: socket.socket, received: Callable[[], int], packets_per_s: float) -> bool:
    """A rate that the sender itself cannot keep up fails too."""
    before = -1
    while before != (before := received()):
        time.sleep(_SETTLING_S)
    wanted, sent, began_s = round(packets_per_s * _TRIAL_S), 0, time.monotonic()
    deadline_s = began_s + _TRIAL_S + _GRACE_S
    while sent < wanted and (now_s := time.monotonic()) < deadline_s:
        due = min(wanted, round((now_s - began_s) * packets_per_s))
        for _ in range(due - sent):
            sender.send(_PAYLOAD)
        sent = due
        time.sleep(max(0, now_s + _BURST_PERIOD_S - time.monotonic()))
    while time.monotonic() < deadline_s:
        if received() - before >= wanted:
            return True
        time.sleep(_BURST_PERIOD_S)
    return False


def _received_frames(host: Any) -> int:
    rows = map(str.split, Path(f"/proc/{host.pid}/net/dev").read_text().splitlines())
    return next(int(row[2]) for row in rows if row[0] == f"{host.defaultIntf()}:")
