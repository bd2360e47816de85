"""FlowRadar's flowsets (Li et al., NSDI 2016): how large to make one, and decoding one alone."""

from dataclasses import dataclass

import numpy as np

from p4fabric.epochs import power_of_two_above
from p4fabric.sketch import VALUE, Words, peel
from p4fabric.topology import Topology
from p4fabric.workload import Workload

ROWS = 4
MAX_CELLS = 2**15  # half of FLOW_ROW_CELLS, for each of two banks

_MIN_CELLS = 64
_FILTER_BITS_PER_CELL = 32
_FALSE_POSITIVES_PER_EPOCH = 1e-6
_UNKNOWN_FLOWS = 100
# A flow under congestion control is taken to last this many times as long as it would alone.
_SLOWDOWN = 20


@dataclass(frozen=True)
class Flowset:
    """An item's label is its protocol, and its value its packets."""

    flows: Words
    exact: bool
    packets: int  # of all flows, decoded or not


def decode_flowset(sketch: Words, salt: int) -> Flowset:
    """Exact only if nothing is left over.

    A flow that the filter took for a known one has its packets in the cells, but no key. They are
    counted to other flows, which leaves a remainder in those flows' other cells.
    """
    packets = int(sketch[0, :, VALUE].sum(dtype=np.uint64))
    remainder = sketch.copy()
    flows = peel(remainder, salt)
    return Flowset(flows, not remainder.any(), packets)


def cells_for(flows: int) -> int:
    """Cells in a row. The filter, not the peeling, sets the size.

    The i-th flow finds its bit set in all rows with a chance of about (i / bits) ** ROWS.
    """
    bits = (flows ** (ROWS + 1) / (ROWS + 1) / _FALSE_POSITIVES_PER_EPOCH) ** (1 / ROWS)
    return min(max(power_of_two_above(bits / _FILTER_BITS_PER_CELL), _MIN_CELLS), MAX_CELLS)


def expected_flows(topology: Topology, workload: Workload | None, epoch_ns: int) -> int:
    """The most flows that one epoch is likely to hold in the whole fabric, ACKs included."""
    if workload is None or not len(workload):
        return _UNKNOWN_FLOWS
    host_bps = np.array([topology.uplink(host.name).rate_bps for host in topology.hosts])
    alone_ns = workload.size_bytes * 8e9 / host_bps[workload.src]
    is_udp = workload.rate_bps > 0
    end_ns = np.where(is_udp, workload.stop_ns, workload.start_ns + _SLOWDOWN * alone_ns)
    directions = np.where(is_udp, 1, 2)
    times = np.concatenate([workload.start_ns, end_ns + float(epoch_ns)])
    steps = np.concatenate([directions, -directions])
    return int(steps[np.argsort(times, kind="stable")].cumsum().max())
