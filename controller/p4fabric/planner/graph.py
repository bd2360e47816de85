"""A fabric as arrays of node numbers: switches first, then hosts."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from p4fabric.sketch import Indexes, compiled
from p4fabric.topology import Port, Topology

Flags = NDArray[np.bool_]

NONE = -1


@dataclass(frozen=True)
class Graph:
    """`links` has a row for each link between switches, and `uplinks` each host's switch, or NONE.

    `domains` lists the switches that fail together.
    """

    switches: Sequence[str]
    hosts: Sequence[str]
    links: Indexes
    uplinks: Indexes
    domains: Mapping[str, Indexes]


def graph_of(
    topology: Topology, down: Collection[Port] = (), failed: Collection[str] = ()
) -> Graph:
    """Without the links that are down, in either direction, and the nodes that have failed."""
    switches = [switch for switch in topology.switches if switch not in failed]
    number = {switch: index for index, switch in enumerate(switches)}
    cut = {ends for port in down for ends in ((port.node, port.peer), (port.peer, port.node))}
    links, uplinks = [], {}
    for link in topology.links:
        node, peer = link.node, link.peer
        if (node, peer) in cut:
            continue
        if node in number and peer in number:
            links.append((number[node], number[peer]))
        elif node in number or peer in number:
            uplinks[peer if node in number else node] = number[node if node in number else peer]
    hosts = [host.name for host in topology.hosts if host.name not in failed]
    return Graph(
        switches,
        hosts,
        np.array(links, np.int32).reshape(-1, 2),
        np.array([uplinks.get(host, NONE) for host in hosts], np.int32),
        {
            name: np.array([number[node] for node in members if node in number], np.int32)
            for name, members in topology.domains.items()
        },
    )


class Lists(NamedTuple):
    """A list for each node: node n's is `items[starts[n] : starts[n + 1]]`."""

    starts: Indexes
    items: Indexes

    def of(self, node: int) -> Indexes:
        return self.items[self.starts[node] : self.starts[node + 1]]

    def owners(self) -> Indexes:
        """For each item, the node whose list it is in."""
        return np.repeat(np.arange(len(self.starts) - 1, dtype=np.int32), np.diff(self.starts))


@compiled
def lists_of(count: int, owners: Indexes, items: Indexes) -> Lists:
    starts = np.zeros(count + 1, np.int32)
    for owner in owners:
        starts[owner + 1] += 1
    for node in range(count):
        starts[node + 1] += starts[node]
    ends, grouped = starts.copy(), np.empty(len(items), np.int32)
    for index in range(len(items)):
        grouped[ends[owners[index]]] = items[index]
        ends[owners[index]] += 1
    return Lists(starts, grouped)


def neighbours_of(graph: Graph) -> Lists:
    return lists_of(len(graph.switches), graph.links.ravel(), graph.links[:, ::-1].ravel())
