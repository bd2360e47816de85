"""How large a flowset must be, from the number of flows that it is expected to hold."""

import math

import numpy as np
from numpy.typing import NDArray

from p4fabric.flows.flowset import MAX_CELLS, ROWS
from p4fabric.paths import switch_graph
from p4fabric.topology import Topology
from p4fabric.workload import Workload

_MIN_CELLS = 64
_PEELING_THRESHOLD = 0.7723  # flows a cell, for four rows (Molloy, 2005)
_UNKNOWN_FLOWS = 100
# A flow under congestion control is taken to last this many times as long as it would alone.
_SLOWDOWN = 20
_FEW_FLOWS = 2000  # for which a flowset is too small to be worth shrinking
_FAILURE_MARGIN = 2  # a switch takes over the flows of one beside it


def hidden_flows(flows: int, cells: int) -> float:
    """How many of an epoch's flows the filter is expected to take for known ones."""
    known = np.linspace(0, flows, 200)
    # Inclusion and exclusion over a pattern's four bits. A word's flows are Poisson in number,
    # and each misses j given bits, one in each of j bytes, with a chance of (7/8)^j.
    in_one_word = sum(
        (-1) ** j * math.comb(4, j) * np.exp(known / cells * ((7 / 8) ** j - 1)) for j in range(5)
    )
    return float(np.trapezoid(in_one_word**ROWS, known))


def failure_chance(flows: int, cells: int) -> float:
    """An upper estimate of how often SingleDecode is not exact, with `cells` in a row."""
    twins = math.comb(flows, 2) / cells**ROWS
    # Where peeling stalls is normal about the threshold, with a deviation below this.
    deviation = math.sqrt(ROWS * cells) / 2
    stall = math.erfc((_PEELING_THRESHOLD * ROWS * cells - flows) / deviation / math.sqrt(2)) / 2
    return min(hidden_flows(flows, cells) + twins + stall, 1)


def cells_for(flows: int, failure: float = 1e-6) -> int:
    """The fewest cells in a row that fail no more often, or else all that a switch has."""
    cells = _MIN_CELLS
    while cells < MAX_CELLS and failure_chance(flows, cells) > failure:
        cells *= 2
    return cells


def expected_flows(topology: Topology, workload: Workload | None, epoch_ns: int) -> int:
    """The most flows that one epoch is likely to hold at one switch, ACKs included."""
    if workload is None or not len(workload):
        return _UNKNOWN_FLOWS
    uplinks = [topology.uplink(host.name) for host in topology.hosts]
    alone_ns = workload.size_bytes * 8e9 / np.array([n.rate_bps for n in uplinks])[workload.src]
    is_udp = workload.rate_bps > 0
    end_ns = np.where(is_udp, workload.stop_ns, workload.start_ns + _SLOWDOWN * alone_ns)
    # Each flow, and then the ACKs of those that have any.
    flows = np.concatenate([np.arange(len(workload)), np.flatnonzero(~is_udp)])
    spans_ns = np.stack([workload.start_ns, end_ns + float(epoch_ns)])[:, flows]
    in_fabric = _most_at_once(spans_ns, np.zeros(len(flows), np.int64))
    if in_fabric <= _FEW_FLOWS:
        return in_fabric

    from p4fabric.routing.transit import transit  # which loads SciPy

    index = {name: number for number, name in enumerate(topology.switches)}
    leaf_of = np.array([index[link.peer] for link in uplinks])
    sources = leaf_of[np.concatenate([workload.src, workload.dst[~is_udp]])]
    destinations = leaf_of[np.concatenate([workload.dst, workload.src[~is_udp]])]
    at_a_leaf = _most_at_once(np.tile(spans_ns, 2), np.concatenate([sources, destinations]))
    graph = switch_graph(topology)
    mean_share = transit(graph, sources, destinations).max() / len(flows)
    # A burst may cross switches that the rest of the run spares.
    burst = _fullest(spans_ns, np.flatnonzero(sources != destinations))
    in_burst = transit(graph, sources[burst], destinations[burst]).max()
    in_transit = math.ceil(_FAILURE_MARGIN * max(mean_share * in_fabric, in_burst))
    return min(in_fabric, max(at_a_leaf, in_transit, _FEW_FLOWS))


def _fullest(spans_ns: NDArray[np.float64], among: NDArray[np.intp]) -> NDArray[np.intp]:
    """Those of them that are open when the most are."""
    if not len(among):
        return among
    starts_ns, ends_ns = spans_ns[:, among]
    moments_ns = np.sort(starts_ns)
    open_counts = np.arange(len(among)) - np.sort(ends_ns).searchsorted(moments_ns)
    fullest_ns = moments_ns[open_counts.argmax()]
    return among[np.flatnonzero((starts_ns <= fullest_ns) & (fullest_ns <= ends_ns))]


def _most_at_once(spans_ns: NDArray[np.float64], groups: NDArray[np.int64]) -> int:
    """In any one group. The first row has the spans' starts, and the second their ends."""
    steps = np.repeat([1, -1], len(groups))
    return int(steps[np.lexsort((spans_ns.ravel(), np.tile(groups, 2)))].cumsum().max())
