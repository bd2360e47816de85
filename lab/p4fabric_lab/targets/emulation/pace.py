"""Whether a target can keep up with a scenario's traffic, judged before anything starts.

Each flow is taken to run as fast as its path allows, in turn with the others of its host.
"""

import math
import os
from dataclasses import replace

import numpy as np

from p4fabric.inband.instructions import hop_words
from p4fabric.units import format_rate, format_time
from p4fabric_lab.experiment import Experiment
from p4fabric_lab.limits import MAX_HPCC_PATH_SWITCHES
from p4fabric_lab.paths import Floats, Integers, shortest_paths

# Packets through a switch in a second, with room for the controller. A machine that falls short
# of these all the same is reported as overloaded.
_LIVE_HOPS_PER_S = 400_000
_BMV2_HOPS_PER_S_PER_CORE = 4_000

_DATAGRAM_BYTES = 1042
_LOSS_TAG_BYTES = 8
_STAMP_BYTES = 8
_INT_HEADER_BYTES = 24
_USUAL_PATH_SWITCHES = 5
_LINUX_FRAME_BYTES = 1514


def bmv2_frame_bytes(experiment: Experiment, *, linux_hosts: bool) -> int:
    """The size of frame at which a BMv2 port has its link's rate: a full one, late on its path."""
    added_bytes = _LOSS_TAG_BYTES
    if telemetry := experiment.features.int:
        hop_bytes = 4 * hop_words(telemetry.instructions)
        added_bytes += _INT_HEADER_BYTES + _USUAL_PATH_SWITCHES * hop_bytes
    if linux_hosts:
        return _LINUX_FRAME_BYTES + added_bytes
    if experiment.workload.rate_bps.all():
        return _DATAGRAM_BYTES + added_bytes
    if experiment.transport.algorithm == "hpcc":
        added_bytes += _USUAL_PATH_SWITCHES * _STAMP_BYTES
    frames = experiment.transport.frame_sizes
    return max(_DATAGRAM_BYTES, frames.payload + frames.header) + added_bytes


def capacity_hops_per_s(target: str, switches: int) -> int:
    if target == "live":
        return _LIVE_HOPS_PER_S
    # One switch keeps no more than two cores busy.
    return _BMV2_HOPS_PER_S_PER_CORE * min(len(os.sched_getaffinity(0)), 2 * switches)


def peak_hops_per_s(experiment: Experiment) -> float:
    workload, topology = experiment.workload, experiment.topology
    if not len(workload):
        return 0
    unit_links = tuple(replace(link, delay_ns=1) for link in topology.links)
    paths = shortest_paths(replace(topology, links=unit_links), workload.src, workload.dst)
    switches = np.minimum(paths.delay_ns - 1, MAX_HPCC_PATH_SWITCHES)
    is_udp = workload.rate_bps > 0
    line_bps = np.array([topology.uplink(host.name).rate_bps for host in topology.hosts])

    frames = experiment.transport.frame_sizes
    packets = np.ceil(workload.size_bytes / frames.payload)
    byte_ns = np.where(np.isfinite(paths.greatest_cost_ns), paths.greatest_cost_ns, 1)
    packet_ns = (frames.payload + frames.header) * byte_ns
    udp_packets_per_s = np.minimum(workload.rate_bps, line_bps[workload.src]) / 8 / _DATAGRAM_BYTES
    # Every reliable packet is acknowledged.
    hops_per_s = switches * np.where(is_udp, udp_packets_per_s, 2e9 / packet_ns)
    busy_ns = np.where(is_udp, 0, packets * packet_ns)

    def peak(hosts: Integers) -> float:
        starts_ns = np.where(is_udp, workload.start_ns, _turns(hosts, workload.start_ns, busy_ns))
        ends_ns = np.where(is_udp, workload.stop_ns, starts_ns + busy_ns)
        # Ends come first among equal times, which rounding must not part.
        order = np.argsort(np.concatenate([ends_ns - 0.5, starts_ns]), kind="stable")
        return float(np.concatenate([-hops_per_s, hops_per_s])[order].cumsum().max())

    return min(peak(workload.src), peak(workload.dst))


def _turns(hosts: Integers, start_ns: Integers, busy_ns: Floats) -> Floats:
    """When each flow would begin, if a host served one at a time."""
    begin_ns = np.empty(len(hosts))
    order = np.argsort(hosts, kind="stable")
    for flows in np.split(order, np.flatnonzero(np.diff(hosts[order])) + 1):
        before_ns = busy_ns[flows].cumsum() - busy_ns[flows]
        begin_ns[flows] = before_ns + np.maximum.accumulate(start_ns[flows] - before_ns)
    return begin_ns


def too_fast(target: str, experiment: Experiment) -> str | None:
    """What to tell the user, if the target would fall behind."""
    topology = experiment.topology
    peak, capacity = (
        peak_hops_per_s(experiment),
        capacity_hops_per_s(target, len(topology.switches)),
    )
    if peak / experiment.slowdown <= capacity:
        return None
    step = 10 ** max(0, math.floor(math.log10(peak / capacity)) - 1)
    slowdown = math.ceil(peak / capacity / step) * step
    fastest_bps = max(link.rate_bps for link in topology.links)
    advice = (
        f"too fast for {target}: the traffic peaks at {peak / experiment.slowdown:,.0f} packets a "
        f"second through switches, and {target} carries about {capacity:,} on this machine. "
        f"Divide every rate by {slowdown:,} (links of {format_rate(fastest_bps / slowdown)} for "
        f"{format_rate(fastest_bps)}), or stretch time with --set slowdown={slowdown}"
    )
    if experiment.duration_ns is None:
        return advice
    return f"{advice}, which takes {format_time(experiment.duration_ns * slowdown)}"
