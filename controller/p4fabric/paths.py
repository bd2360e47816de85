"""Shortest paths between switches, and the prefixes that they are installed for."""

from collections import deque
from collections.abc import Mapping, Sequence

from p4fabric.entries import Prefix
from p4fabric.topology import Port, Topology

Graph = Mapping[str, Sequence[Port]]


def switch_graph(topology: Topology, down: frozenset[Port] = frozenset()) -> Graph:
    """Each switch's ports that lead to another switch, by number, but for those that are down."""
    return {
        switch: [
            port
            for _, port in sorted(topology.ports[switch].items())
            if port.peer not in topology.host_by_name and port not in down
        ]
        for switch in topology.switches
    }


def hop_counts(graph: Graph, *destinations: str) -> dict[str, int]:
    """To the nearest of them, for each switch that can reach one."""
    distance = dict.fromkeys(destinations, 0)
    frontier = deque(destinations)
    while frontier:
        switch = frontier.popleft()
        for port in graph[switch]:
            if port.peer not in distance:
                distance[port.peer] = distance[switch] + 1
                frontier.append(port.peer)
    return distance


def next_hops(graph: Graph, destination: str) -> dict[str, tuple[Port, ...]]:
    """The ports on shortest paths, for each other switch that can reach `destination`."""
    distance = hop_counts(graph, destination)
    return {
        switch: tuple(port for port in graph[switch] if distance[port.peer] < hops)
        for switch, hops in distance.items()
        if hops
    }


def longest_round_trip_ns(topology: Topology, host: str, peers: Sequence[str] | None = None) -> int:
    """The links' delays alone, from a host to these others or to any, and back."""
    first = topology.uplink(host)
    delay_ns = {first.peer: first.delay_ns}
    for switch, ports in next_hops(switch_graph(topology), first.peer).items():
        delay_ns[switch] = max(port.delay_ns + delay_ns[port.peer] for port in ports)
    lasts = (topology.uplink(name) for name in peers or topology.host_by_name if name != host)
    return 2 * max((last.delay_ns + delay_ns.get(last.peer, 0) for last in lasts), default=0)


def leaf_prefixes(topology: Topology) -> dict[str, list[Prefix]]:
    """For each switch with hosts, disjoint prefixes that cover its hosts and nobody else's."""
    prefixes: dict[str, list[Prefix]] = {}

    def cover(hosts: Sequence[tuple[int, str]]) -> None:
        (first, leaf), (last, _) = hosts[0], hosts[-1]
        free_bits = (first ^ last).bit_length()
        if all(other == leaf for _, other in hosts):
            prefix = Prefix(first >> free_bits << free_bits, 32 - free_bits)
            prefixes.setdefault(leaf, []).append(prefix)
        else:
            for half in (0, 1):
                cover([host for host in hosts if host[0] >> (free_bits - 1) & 1 == half])

    if topology.hosts:
        cover(sorted((int(host.ip), topology.uplink(host.name).peer) for host in topology.hosts))
    return prefixes
