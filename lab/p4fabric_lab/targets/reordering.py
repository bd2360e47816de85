"""Gives each host Presto's reordering buffer, and reads what they have counted."""

from collections.abc import Mapping

import pyarrow as pa

from p4fabric_engine.network.link import PS_PER_NS
from p4fabric_engine.reordering.buffer import ReorderBuffer
from p4fabric_lab.experiment import Experiment

# Defaults, in the times that a flowcell takes on the slowest link.
_LEAST_WAIT_FLOWCELLS = 4
_LONGEST_WAIT_FLOWCELLS = 200  # at 10 Gb/s, about the 10 ms that static time-outs use
_COUNTS = "packets", "reordered_packets", "exposed_packets", "untracked_packets", "timeouts"


def build_buffers(experiment: Experiment, jitter_ns: int = 0) -> dict[str, ReorderBuffer]:
    """By host, or none. `jitter_ns` is how long the machine itself often holds a path up."""
    settings, topology = experiment.features.load_balancer, experiment.topology
    if not settings or settings.kind != "presto":
        return {}
    flowcell_ns = settings.flowcell * 8 * 10**9 // min(link.rate_bps for link in topology.links)
    least_ns = settings.least_wait or _LEAST_WAIT_FLOWCELLS * flowcell_ns + jitter_ns
    longest_ns = settings.longest_wait or least_ns + _LONGEST_WAIT_FLOWCELLS * flowcell_ns
    waits_ps = least_ns * PS_PER_NS, longest_ns * PS_PER_NS
    return {
        host.name: ReorderBuffer(*waits_ps, holds=settings.reorder_buffer)
        for host in topology.hosts
    }


def buffer_tables(buffers: Mapping[str, ReorderBuffer]) -> dict[str, pa.Table]:
    if not buffers:
        return {}
    counts = {name: [getattr(each.receiver, name) for each in buffers.values()] for name in _COUNTS}
    return {"reordering": pa.table({"host": list(buffers), **counts})}
