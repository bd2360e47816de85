"""The planner on arrays: chooses the roots, runs the search and hangs the hosts on."""

from dataclasses import dataclass

import numpy as np

from p4fabric.planner.graph import NONE, Graph, neighbours_of
from p4fabric.planner.roots import RootChoice
from p4fabric.planner.search import Search, Trees
from p4fabric.planner.trees import backup_depths, depths_in
from p4fabric.sketch import Indexes

# Each pair of roots costs a search, so a larger fabric is given fewer.
_LINKS_SEARCHED = 100_000
_BACKUP_ROOTS_TRIED = 3


@dataclass(frozen=True)
class Previous:
    """An earlier plan's roots and its switches' parents, with NONE for what is gone."""

    root: int
    backup_root: int
    parent: Indexes
    backup_parent: Indexes


@dataclass(frozen=True)
class Solution:
    """Arrays by node, with NONE where there is none."""

    root: int
    backup_root: int
    parent: Indexes
    backup_parent: Indexes
    depth: Indexes
    backup_depth: Indexes
    gateway: Indexes  # the nearest switch whose failure cuts the node off
    lost_with: dict[str, Indexes]  # by domain, the switches outside it that do not recover

    @property
    def cost(self) -> tuple[int, int, int]:
        lost = sum(map(len, self.lost_with.values()))
        depth = int(self.depth.max())
        return lost, depth + int(self.backup_depth.max()), depth


def solve(graph: Graph, previous: Previous | None = None, root: int = NONE) -> Solution:
    """The plan that protects the most and is shallowest, of those tried. Ties keep `previous`."""
    neighbours, domains = neighbours_of(graph), list(graph.domains.values())
    choice = RootChoice(graph, neighbours)
    old_roots = [previous.root, previous.backup_root] if previous else [NONE, NONE]
    roots = choice.roots(root, [old for old in old_roots if old != NONE])
    backups = {each: choice.backup_roots(each, old_roots[1]) for each in roots}
    pairs = [
        (each, backups[each][rank])
        for rank in range(_BACKUP_ROOTS_TRIED)
        for each in roots
        if rank < len(backups[each])
    ]
    solutions = []
    if previous:
        search = Search(neighbours, domains, *pairs[0])
        trees = search.run(previous.parent, previous.backup_parent)
        solutions.append(_finish(graph, search, trees, previous))
    for pair in pairs[: max(1, min(12, _LINKS_SEARCHED // max(1, len(graph.links))))]:
        search = Search(neighbours, domains, *pair)
        solutions.append(_finish(graph, search, search.run(), previous))
    return min(solutions, key=lambda solution: solution.cost)


def _finish(graph: Graph, search: Search, trees: Trees, previous: Previous | None) -> Solution:
    rules, backup_root = search.rules, search.backup_root
    depth = depths_in(trees.primary)
    depth[trees.primary == NONE] = NONE
    depth[search.root] = 0
    backup_parent = np.where(rules.is_bridged, NONE, trees.backup.parent)
    witness = NONE
    if backup_root != NONE:
        # The backup root's children in the backup graph are not below it in the primary tree, so
        # any of them closes a loop that hears the root by another way: the fifth property.
        children = np.flatnonzero((backup_parent == backup_root) & (rules.gateway == NONE))
        old = previous.backup_parent[backup_root] if previous else NONE
        witness = int(children[np.lexsort((children != old, depth[children]))[0]])
        backup_parent[backup_root] = witness
    backup_depth = backup_depths(depth, trees.backup, rules.is_bridged, witness)

    def with_hosts(depths: Indexes) -> Indexes:
        above = np.append(depths, np.int32(NONE))[graph.uplinks]
        return np.concatenate([depths, np.where(above == NONE, above, above + 1)])

    all_depths = with_hosts(depth)
    uplinks = np.where(all_depths[len(depth) :] == NONE, NONE, graph.uplinks)
    return Solution(
        search.root,
        backup_root,
        np.concatenate([trees.primary, uplinks]),
        np.concatenate([backup_parent, np.full_like(uplinks, NONE)]),
        all_depths,
        with_hosts(backup_depth),
        np.concatenate([rules.gateway, uplinks]),
        {
            name: grown[len(members) :]
            for (name, members), grown in zip(graph.domains.items(), search.domains, strict=True)
        },
    )
