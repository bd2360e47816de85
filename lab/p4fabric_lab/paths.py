"""What shortest paths offer each flow, and from that its ideal completion time.

Paths with the fewest hops may differ in their links. Each measure is taken on the path that is
best for it, so the ideal is a lower bound on all of them.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from p4fabric.topology import Topology
from p4fabric.workload import Workload
from p4fabric_lab.limits import MAX_HPCC_PATH_SWITCHES

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


@dataclass(frozen=True)
class FrameSizes:
    """In bytes, and without what switches add."""

    payload: int
    header: int
    ack: int


ROCE_FRAMES = FrameSizes(payload=1000, header=58, ack=62)
TCP_FRAMES = FrameSizes(payload=1460, header=54, ack=54)


@dataclass(frozen=True)
class Paths:
    """One element per flow, from host to host. A link's cost is its time to send a byte.

    The measures of a path that is too long for HPCC are infinite.
    """

    delay_ns: Floats
    total_cost_ns: Floats
    greatest_cost_ns: Floats
    last_cost_ns: Floats


class _SwitchGraph:
    def __init__(self, topology: Topology) -> None:
        self.index = {name: index for index, name in enumerate(topology.switches)}
        ports = [
            port
            for switch in topology.switches
            for port in topology.ports[switch].values()
            if port.peer in self.index
        ]
        self._tail = np.array([self.index[port.node] for port in ports], np.int64)
        self._head = np.array([self.index[port.peer] for port in ports], np.int64)
        self._delay_ns = np.array([port.delay_ns for port in ports], float)
        self._cost_ns = np.array([8e9 / port.rate_bps for port in ports], float)

    def search(self, source: int, wanted: NDArray[np.uint16]) -> Floats:
        """Breadth first. The rows are delay, total cost and greatest cost, to `wanted`."""
        measures = np.full((4, len(self.index)), np.inf)
        measures[:, source] = 0
        hops, delay, total, greatest = measures
        for level in range(MAX_HPCC_PATH_SWITCHES - 1):
            if np.isfinite(hops[wanted]).all():
                break
            onward = np.flatnonzero((hops == level)[self._tail] & np.isinf(hops)[self._head])
            tail, head, cost = self._tail[onward], self._head[onward], self._cost_ns[onward]
            hops[head] = level + 1
            np.minimum.at(delay, head, delay[tail] + self._delay_ns[onward])
            np.minimum.at(total, head, total[tail] + cost)
            np.minimum.at(greatest, head, np.maximum(greatest[tail], cost))
        return measures[1:, wanted]


def shortest_paths(topology: Topology, src: Integers, dst: Integers) -> Paths:
    graph = _SwitchGraph(topology)
    uplinks = [topology.uplink(host.name) for host in topology.hosts]
    # NumPy sorts 16-bit keys in linear time.
    leaf = np.array([graph.index[port.peer] for port in uplinks], np.uint16)
    delay_ns = np.array([port.delay_ns for port in uplinks])
    cost_ns = np.array([8e9 / port.rate_bps for port in uplinks])

    between_leaves = np.empty((3, len(src)))
    order = np.argsort(leaf[src], kind="stable")
    sources, firsts = np.unique(leaf[src[order]], return_index=True)
    for source, flows in zip(sources, np.split(order, firsts)[1:], strict=True):
        between_leaves[:, flows] = graph.search(source, leaf[dst[flows]])
    delay, total, greatest = between_leaves
    return Paths(
        delay_ns=delay_ns[src] + delay + delay_ns[dst],
        total_cost_ns=cost_ns[src] + total + cost_ns[dst],
        greatest_cost_ns=np.maximum.reduce([cost_ns[src], greatest, cost_ns[dst]]),
        last_cost_ns=cost_ns[dst],
    )


def ideal_fct_ns(paths: Paths, size_bytes: Integers, frames: FrameSizes = ROCE_FRAMES) -> Integers:
    """Each flow alone, stored and forwarded, until its last ACK is back. It has no handshake.

    This is exact when no link is slower than the receiver's, or the last packet is full.
    Otherwise it is short by less than one packet's time on the path.
    """
    earlier_packets, remainder = np.divmod(size_bytes - 1, frames.payload)
    full_bytes, last_bytes = frames.payload + frames.header, remainder + 1 + frames.header
    queued_ns = earlier_packets * full_bytes * paths.greatest_cost_ns
    # The last packet waits for the others at the slowest link; if it is short, it also catches
    # up with the one before it and follows that to the end.
    unhindered_ns = queued_ns + last_bytes * paths.total_cost_ns
    following_ns = (
        queued_ns
        + full_bytes * (paths.total_cost_ns - paths.greatest_cost_ns)
        + last_bytes * paths.last_cost_ns
    )
    data_ns = np.where(earlier_packets > 0, np.maximum(unhindered_ns, following_ns), unhindered_ns)
    round_trip_ns = 2 * paths.delay_ns + frames.ack * paths.total_cost_ns
    return np.asarray(data_ns + round_trip_ns, np.int64)


def longest_round_trip_ns(topology: Topology, workload: Workload, frames: FrameSizes) -> int:
    """Of a full packet and its ACK on an idle fabric: HPCC's T.

    In a tree or a symmetric fabric, the host farthest from any other is an end of the longest
    path. In any topology, no flow's path is longer than the result.
    """

    def round_trips_ns(src: Integers, dst: Integers) -> Integers:
        paths = shortest_paths(topology, src, dst)
        with np.errstate(invalid="ignore"):
            times_ns = ideal_fct_ns(paths, np.full(len(src), frames.payload), frames)
        return np.where(np.isfinite(paths.delay_ns) & (src != dst), times_ns, 1)

    everyone = np.arange(len(topology.hosts))
    outermost = round_trips_ns(np.zeros_like(everyone), everyone).argmax()
    src = np.concatenate([np.full_like(everyone, outermost), workload.src])
    return int(round_trips_ns(src, np.concatenate([everyone, workload.dst])).max())
