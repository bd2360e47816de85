"""Which switches to try as the root and the backup root."""

from collections.abc import Sequence

import numpy as np

from p4fabric.planner.blocks import block_sizes, find_blocks
from p4fabric.planner.graph import NONE, Flags, Graph, Lists
from p4fabric.planner.search import EMPTY, memberships
from p4fabric.planner.trees import Rules, depths_in, grow
from p4fabric.sketch import Indexes


class RootChoice:
    def __init__(self, graph: Graph, neighbours: Lists) -> None:
        count = len(graph.switches)
        self._graph, self._neighbours = graph, neighbours
        self._domains = memberships(count, list(graph.domains.values()))
        self._degree = np.diff(neighbours.starts)
        self._blocks = find_blocks(neighbours, 0, NONE)
        self._sizes = block_sizes(self._blocks)

    def roots(self, wanted: int, favourites: Sequence[int]) -> list[int]:
        """`wanted`, or the first favourite that will do, or a switch of each tier, top down.

        A root lies in the largest component, and unless it is wanted in its largest block, where
        its own failure can be survived. One whose neighbours all share a domain with it comes last.
        """
        component_size = np.bincount(self._blocks.component)[self._blocks.component]
        is_eligible = component_size == component_size.max()
        if wanted != NONE and is_eligible[wanted]:
            return [wanted]
        is_eligible = self._in_largest_block(is_eligible)
        for favourite in favourites:
            if is_eligible[favourite]:
                return [favourite]
        tier = self._tiers()
        nodes = np.flatnonzero(is_eligible)
        nodes = nodes[np.argsort(-self._degree[nodes], kind="stable")]
        firsts = nodes[np.unique(-tier[nodes], return_index=True)[1]].tolist()
        return sorted(firsts, key=lambda root: all(self._shared(root)))

    def backup_roots(self, root: int, favourite: int) -> list[int]:
        """The root's neighbours in its largest block, best first; just NONE if that is a bridge."""
        peers = self._neighbours.of(root)
        block = self._blocks.block
        is_below = self._blocks.parent[block[peers]] == root
        sizes = self._sizes[np.where(is_below & (block[peers] != NONE), peers, root)]
        if sizes.max(initial=0) < 2:
            return [NONE]
        order = np.lexsort((-self._degree[peers], peers != favourite, np.array(self._shared(root))))
        return [int(peers[index]) for index in order if sizes[index] == sizes.max()]

    def _shared(self, root: int) -> list[int]:
        """For each neighbour, how many domains it shares with the root."""
        own = set(self._domains.of(root).tolist())
        return [
            len(own.intersection(self._domains.of(peer).tolist()))
            for peer in self._neighbours.of(root)
        ]

    def _in_largest_block(self, among: Flags) -> Flags:
        blocks = self._blocks
        is_main: Flags = among & (self._sizes == self._sizes[among].max())
        is_main[blocks.parent[blocks.block[is_main & (blocks.block != NONE)]]] = True
        return is_main

    def _tiers(self) -> Indexes:
        """Hops from the nearest switch that has hosts."""
        has_hosts = np.bincount(self._graph.uplinks + 1)[1:]
        leaves = np.flatnonzero(has_hosts).astype(np.int32)
        rules = Rules(self._neighbours, self._domains, EMPTY, np.empty(0, np.bool_))
        return depths_in(grow(rules, leaves, EMPTY, EMPTY).parent)
