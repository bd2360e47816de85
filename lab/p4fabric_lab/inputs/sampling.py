"""How often queues and throughput are sampled."""

import numpy as np

from p4fabric.topology import Topology
from p4fabric.workload import Workload
from p4fabric_lab.inputs.place import Place
from p4fabric_lab.limits import MAX_QUEUE_ROWS

_DEFAULT_ROWS = 500_000
_DEFAULT_SAMPLES = 2000
_ROUND_INTERVALS_NS: list[int] = [lead * 10**power for power in range(3, 13) for lead in (1, 2, 5)]


def choose_sample_ns(asked_ns: int | None, topology: Topology, span_ns: float, place: Place) -> int:
    """By default, the shortest round interval that keeps the table small."""
    ports = sum(len(topology.ports[switch]) for switch in topology.switches)
    if asked_ns is None:
        least_ns = span_ns / min(_DEFAULT_SAMPLES, _DEFAULT_ROWS / ports)
        return next((ns for ns in _ROUND_INTERVALS_NS if ns >= least_ns), _ROUND_INTERVALS_NS[-1])
    if (rows := span_ns / asked_ns * ports) > MAX_QUEUE_ROWS:
        raise place.error(f"about {rows:,.0f} rows are over the limit of {MAX_QUEUE_ROWS:,}")
    return asked_ns


def expected_span_ns(
    topology: Topology, workload: Workload, duration_ns: int | None, ends_early: bool
) -> float:
    """The last start or stop, and then the busiest host's bytes on the slowest link."""
    if duration_ns and not (ends_early and len(workload)):
        return duration_ns
    busiest_bytes = max(
        np.bincount(hosts, workload.size_bytes).max() for hosts in (workload.src, workload.dst)
    )
    slowest_bps = min(link.rate_bps for link in topology.links)
    last_ns = max(workload.start_ns.max(), workload.stop_ns.max())
    return min(float(last_ns + busiest_bytes * 8e9 / slowest_bps), duration_ns or np.inf)
