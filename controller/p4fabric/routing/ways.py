"""Shortest paths to every leaf at once, quickly enough to redo for each failure.

One breadth-first search runs from all leaves together, on sets of leaves that are the bits of an
integer. A switch's *ways* give, for each of its ports, the leaves that it leads towards.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence

from p4fabric.paths import switch_graph
from p4fabric.routing.detours import Detour
from p4fabric.topology import Port, Topology

Ways = list[int]
Group = tuple[int, ...]  # port numbers


def members(leaves: int) -> Iterator[int]:
    """Their indexes."""
    while leaves:
        lowest = leaves & -leaves
        yield lowest.bit_length() - 1
        leaves ^= lowest


class WayFinder:
    def __init__(self, topology: Topology, leaves: Sequence[str]) -> None:
        self._leaves, self._graph = leaves, switch_graph(topology)
        self._indexes = {name: index for index, name in enumerate(self._graph)}
        self._peers = [[self._indexes[p.peer] for p in ports] for ports in self._graph.values()]
        self._numbers = {name: [p.number for p in ports] for name, ports in self._graph.items()}

    def find(self, down: frozenset[Port], detours: Sequence[Detour]) -> dict[str, Ways]:
        """A switch that a detour would cut off keeps its way, until that joins a clear one.

        If it must choose, it avoids a black hole, whose detour names its leaves, not a gray link.
        """
        ways, _ = self._search(range(len(self._leaves)), down)
        alike: dict[tuple[Detour, ...], list[int]] = {}
        for index, leaf in enumerate(self._leaves if detours else ()):
            alike.setdefault(tuple(d for d in detours if d.applies_to(leaf)), []).append(index)
        for applying, leaves in alike.items():
            for heeded in filter(None, ([each for each in applying if each.leaves], applying)):
                clear = self._search(leaves, down.union(*(each.ports for each in heeded)))
                ways = [
                    [old & ~reached | new for old, new in zip(own, better, strict=True)]
                    for own, better, reached in zip(ways, *clear, strict=True)
                ]
        return dict(zip(self._graph, ways, strict=True))

    def _search(
        self, leaves: Iterable[int], down: Collection[Port]
    ) -> tuple[list[Ways], list[int]]:
        """Also the leaves that each switch reaches."""
        count = len(self._peers)
        peers_of = [list(peers) for peers in self._peers]
        for port in down:
            if port.node in self._graph and port.peer in self._graph:
                nowhere, place = count, self._numbers[port.node].index(port.number)
                peers_of[self._indexes[port.node]][place] = nowhere
        ways = [[0] * len(peers) for peers in peers_of]
        frontier = [0] * (count + 1)
        for leaf in leaves:
            frontier[self._indexes[self._leaves[leaf]]] = 1 << leaf
        reached = frontier[:count]
        while any(frontier):
            following = [0] * (count + 1)
            near = {
                peer for switch in range(count) if frontier[switch] for peer in self._peers[switch]
            }
            for switch in near:
                unknown, own, found = ~reached[switch], ways[switch], 0
                for place, peer in enumerate(peers_of[switch]):
                    if new := frontier[peer] & unknown:
                        own[place] |= new
                        found |= new
                following[switch] = found
                reached[switch] |= found
            frontier = following
        return ways, reached

    def groups(self, switch: str, ways: Ways) -> dict[Group, int]:
        """Each set of ports that a switch uses, with the leaves that it uses just those for."""
        groups: dict[Group, int] = {(): (1 << len(self._leaves)) - 1}
        for number, towards in zip(self._numbers[switch], ways, strict=True):
            split = {}
            for ports, leaves in groups.items():
                if inside := leaves & towards:
                    split[*ports, number] = inside
                if inside != leaves:
                    split[ports] = leaves ^ inside
            groups = split
        groups.pop((), None)
        return groups
