"""How much of the traffic between switches passes through each, if ECMP shares it evenly."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array, csr_array
from scipy.sparse.csgraph import shortest_path

from p4fabric.paths import Graph

_DESTINATIONS_AT_ONCE = 256


def transit(
    graph: Graph, sources: NDArray[np.int64], destinations: NDArray[np.int64]
) -> NDArray[np.float64]:
    """For each switch, the flows that cross it, ends included. Switches go by their index."""
    size, index = len(graph), {name: number for number, name in enumerate(graph)}
    ends = [(index[port.node], index[port.peer]) for ports in graph.values() for port in ports]
    rows, columns = np.array(ends, np.int32).reshape(-1, 2).T
    links = csr_array((np.ones(len(rows)), (rows, columns)), (size, size))
    demand = csc_array((np.ones(len(sources)), (sources, destinations)), (size, size))
    wanted, total = np.unique(destinations), np.zeros(size)
    for start in range(0, len(wanted), _DESTINATIONS_AT_ONCE):
        some = wanted[start : start + _DESTINATIONS_AT_ONCE]
        hops = shortest_path(links, "D", unweighted=True, indices=some).T
        flows = demand[:, some].toarray()
        for distance in range(int(hops[np.isfinite(hops)].max()), 0, -1):
            is_nearer = hops == distance - 1
            each_way = flows * (hops == distance) / np.maximum(links @ is_nearer, 1)
            flows += links @ each_way * is_nearer
        total += flows.sum(axis=1)
    return total
