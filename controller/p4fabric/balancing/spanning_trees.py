"""Presto's spanning trees, their backups, and the order in which a leaf uses them.

After He et al., "Presto" (SIGCOMM 2015), whose trees are those of a two-tier Clos network, one for
each spine. Here any switch with no neighbour farther from the hosts is a root, and its tree joins
it to every leaf by shortest paths.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from p4fabric.paths import Graph, hop_counts
from p4fabric.topology import Port

# As in p4src/presto.p4. The tree after the last stands for none.
MAX_TREES, MAX_LABELS = 255, 16384

_MOST_TURNS = 8  # that one tree has in a schedule
_WEIGHT_TOLERANCE = 0.05

ByLeaf = NDArray[np.float64]


@dataclass(frozen=True)
class Tree:
    """`up` has each other switch's port towards the root. A switch comes before its parent."""

    root: str
    up: Mapping[str, Port]

    def __contains__(self, switch: str) -> bool:
        return switch == self.root or switch in self.up

    @cached_property
    def ports(self) -> frozenset[Port]:
        return frozenset(end for port in self.up.values() for end in (port, port.reverse()))

    def way_down(self, leaf: str) -> list[Port]:
        """The ports that lead to it, from its parent's to the root's."""
        ports = []
        while port := self.up.get(leaf):
            ports.append(port.reverse())
            leaf = port.peer
        return ports


class Backup(NamedTuple):
    port: Port
    tree: int


def spanning_trees(graph: Graph, leaves: Collection[str]) -> list[Tree]:
    """A choice of parents goes to one that the tree has already, then to the least used link."""
    heights = hop_counts(graph, *leaves)
    roots = [s for s in heights if all(heights[port.peer] <= heights[s] for port in graph[s])]
    trees: list[Tree] = []
    uses: Counter[Port] = Counter()
    for root in filter(set(roots).__contains__, graph):
        depths, members, up = hop_counts(graph, root), set(leaves), {}
        for switch in sorted(depths, key=depths.__getitem__, reverse=True)[:-1]:
            if switch in members:
                ways = [port for port in graph[switch] if depths[port.peer] < depths[switch]]
                up[switch] = min(ways, key=lambda port: (port.peer not in members, uses[port]))
                members.add(up[switch].peer)
        uses.update(up.values())
        trees.append(Tree(root, up))
    return trees


def check_size(graph: Graph, leaves: Collection[str]) -> None:
    """Raises ValueError if the switches' tables cannot hold the trees."""
    trees = spanning_trees(graph, leaves)
    if len(trees) > MAX_TREES:
        raise ValueError(f"Presto's label names {MAX_TREES} spanning trees, not {len(trees)}")
    labels = Counter(switch for tree in trees for switch in tree.up)
    labels.update(port.node for tree in trees for leaf in leaves for port in tree.way_down(leaf))
    for switch, count in labels.most_common(1):
        if count > MAX_LABELS:
            raise ValueError(f"{switch} needs {count} of Presto's labels, and holds {MAX_LABELS}")


def backups(graph: Graph, trees: Sequence[Tree]) -> dict[Port, list[Backup]]:
    """For each port of a tree, the best ways onto a tree that does without its link.

    One that does without the switch behind it is better, and then one that needs no step aside.
    """
    users: defaultdict[Port, set[int]] = defaultdict(set)
    for number, tree in enumerate(trees):
        for port in tree.ports:
            users[port].add(number)
    trees_at = {s: {n for n, tree in enumerate(trees) if s in tree} for s in graph}
    found: dict[Port, list[Backup]] = {}
    for switch, ports in graph.items():
        ways_up = [tree.up[switch].number if switch in tree.up else None for tree in trees]
        ways = [Backup(other, number) for other in ports for number in sorted(trees_at[other.peer])]
        ahead = [way for way in ways if ways_up[way.tree] == way.port.number]
        aside = [way for way in ways if ways_up[way.tree] != way.port.number]
        for port in filter(users.__contains__, ports):
            ranked = (
                [way for way in some if way.tree not in barred and way.port is not port]
                for barred in (trees_at[port.peer], users[port])
                for some in (ahead, aside)
            )
            found[port] = next(filter(None, ranked), [])
    return found


def tree_weights(tree: Tree, leaves: Sequence[str], shares: Mapping[Port, ByLeaf]) -> ByLeaf:
    """From each leaf to each, the share of traffic that routing would send along the tree's path.

    `shares` has the share of its switch's traffic for each leaf that a port takes. So a path that
    routing avoids, as it is broken, lossy or long, weighs nothing.
    """
    reach: defaultdict[str, ByLeaf] = defaultdict(lambda: np.zeros(len(leaves)))
    reach.update(zip(leaves, np.eye(len(leaves)), strict=True))
    for switch, port in tree.up.items():
        reach[port.peer] += shares.get(port.reverse(), 0) * reach[switch]
    # No link leads both ways to one leaf, so nothing that went up comes down it again.
    for switch, port in reversed(list(tree.up.items())):
        reach[switch] += shares.get(port, 0) * reach[port.peer]
    return np.array([reach[leaf] for leaf in leaves])


def schedule(weights: Sequence[float]) -> tuple[int, ...]:
    """The shortest round of trees that is true to their weights, with repeats spread out."""
    if not any(weights):
        return ()
    for most in range(1, _MOST_TURNS + 1):
        exact = [most * weight / max(weights) for weight in weights]
        if all(abs(round(turns) - turns) <= _WEIGHT_TOLERANCE * turns for turns in exact):
            break
    counts = [round(turns) for turns in exact]
    places = [(turn / count, tree) for tree, count in enumerate(counts) for turn in range(count)]
    return tuple(tree for _, tree in sorted(places))
