"""Algorithm 2 of Sundial: a best-first search for a primary tree that has a whole backup graph.

The paper's search ends in NotFound when no plan is whole. This one then asks for less: it stops
protecting a switch from a domain that cuts it off anyway, tries a tree that is sure to cover links
and switches, and at last gives up single switches to single domains.
"""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from p4fabric.planner.blocks import ascending_links, block_sizes, find_blocks
from p4fabric.planner.graph import NONE, Lists, lists_of
from p4fabric.planner.trees import Growth, Rules, depths_in, detours, frontier, grow
from p4fabric.sketch import Indexes

EMPTY = np.empty(0, np.int32)
_PATIENCE = 300  # trees in a row that may fail to beat the best


@dataclass(frozen=True)
class Trees:
    primary: Indexes
    backup: Growth

    @property
    def score(self) -> int:
        return len(self.backup.order)


def memberships(count: int, domains: Sequence[Indexes]) -> Lists:
    """For each switch, the numbers of its domains."""
    numbers = np.repeat(np.arange(len(domains), dtype=np.int32), [len(each) for each in domains])
    return lists_of(count, np.concatenate([EMPTY, *domains]), numbers)


class Search:
    """For one root and backup root. `domains` grow by the switches that are lost with them."""

    def __init__(
        self, neighbours: Lists, domains: Sequence[Indexes], root: int, backup_root: int
    ) -> None:
        self.root, self.backup_root, self.domains = root, backup_root, list(domains)
        self._blocks = blocks = find_blocks(neighbours, root, backup_root)
        self._count = len(blocks.order)
        self._goal = np.count_nonzero(blocks.component == root)
        self._origins = np.array([root] if backup_root == NONE else [root, backup_root], np.int32)
        self._kept_backup = EMPTY
        hangs = (blocks.block != NONE) & (blocks.block != backup_root)
        self.rules = Rules(
            neighbours,
            memberships(self._count, domains),
            np.where(hangs, blocks.parent[blocks.block], NONE).astype(np.int32),
            block_sizes(blocks) == 1,
        )

    def run(self, kept_primary: Indexes = EMPTY, kept_backup: Indexes = EMPTY) -> Trees:
        """Starts from the parents given, where their links still stand."""
        self._kept_backup = kept_backup
        best = self._search(self.rules, self._span(self.rules.neighbours, kept_primary))
        if best.score < self._goal and self._add_cut_off_switches():
            best = self._search(self.rules, best.primary)
        if best.score == self._goal:
            return best
        ascending = ascending_links(self.rules.neighbours, self._blocks, self.backup_root)
        sure = self._span(ascending, EMPTY)
        best = max(best, self._search(self.rules, sure), key=lambda trees: trees.score)
        if best.score == self._goal:
            return best
        no_domains = self.rules._replace(domains=memberships(self._count, []))
        best = self._search(no_domains, best.primary)
        return self._concede(best.primary if best.score == self._goal else sure)

    def _span(self, links: Lists, kept: Indexes) -> Indexes:
        if len(kept) and self.backup_root != NONE:
            kept = kept.copy()
            kept[self.backup_root] = self.root
        return grow(self.rules._replace(neighbours=links), self._origins[:1], kept, EMPTY).parent

    def _score(self, rules: Rules, primary: Indexes) -> Trees:
        return Trees(primary, grow(rules, self._origins, self._kept_backup, primary))

    def _search(self, rules: Rules, first: Indexes) -> Trees:
        best = self._score(rules, first)
        tested, misses = {hash(first.tobytes())}, 0
        pending = [(-best.score, 0, _mutations(rules, best))]
        while pending and best.score < self._goal and misses < _PATIENCE:
            primary = next(pending[0][2], None)
            if primary is None:
                heapq.heappop(pending)
            elif (key := hash(primary.tobytes())) not in tested:
                tested.add(key)
                trees = self._score(rules, primary)
                heapq.heappush(pending, (-trees.score, len(tested), _mutations(rules, trees)))
                best, misses = (trees, 0) if trees.score > best.score else (best, misses + 1)
        return best

    def _add_cut_off_switches(self) -> bool:
        """Returns whether some domain's failure cuts off a switch outside it."""
        tails, heads = self.rules.neighbours.owners(), self.rules.neighbours.items
        known = sum(map(len, self.domains))
        for number, members in enumerate(self.domains):
            is_member = np.zeros(self._count, np.bool_)
            is_member[members] = True
            links = lists_of(self._count, tails[~is_member[heads]], heads[~is_member[heads]])
            roots = self._origins[~is_member[self._origins]][:1]
            is_lost = self._blocks.component == self.root
            is_lost[grow(self.rules._replace(neighbours=links), roots, EMPTY, EMPTY).order] = False
            self._extend(number, np.flatnonzero(is_lost & ~is_member))
        return self._take_domains() > known

    def _concede(self, primary: Indexes) -> Trees:
        """Completes the backup graph of a tree that only domains stand in the way of."""
        while (trees := self._score(self.rules, primary)).score < self._goal:
            node, shared = next(self._domain_conflicts(trees))
            for number in shared:
                self._extend(number, np.array([node]))
            self._take_domains()
        return trees

    def _domain_conflicts(self, trees: Trees) -> Iterator[tuple[int, set[int]]]:
        domains = self.rules.domains
        for source, node in frontier(self.rules, trees.backup):
            ancestors = [trees.primary[node]]
            while ancestors[-1] != self.root:
                ancestors.append(trees.primary[ancestors[-1]])
            if source not in ancestors:
                above = {int(number) for each in ancestors for number in domains.of(each)}
                yield node, above.intersection(domains.of(source)).difference(domains.of(node))

    def _extend(self, domain: int, switches: np.ndarray) -> None:
        self.domains[domain] = np.concatenate([self.domains[domain], switches], dtype=np.int32)

    def _take_domains(self) -> int:
        self.rules = self.rules._replace(domains=memberships(self._count, self.domains))
        return len(self.rules.domains.items)


def _mutations(rules: Rules, trees: Trees) -> Iterator[Indexes]:
    """Trees in which one more edge is usable: first those that take no edge from the backup."""
    edges, depth = frontier(rules, trees.backup), depths_in(trees.primary)
    for spared in (trees.backup.parent, np.full_like(depth, NONE)):
        for source, node in edges:
            joins, onward = detours(rules, trees.primary, spared, int(source), int(node))
            paths = [_path(join, child, onward) for join, child in joins]
            for path in sorted(paths, key=lambda path: int(depth[path[0]]) + len(path)):
                primary = trees.primary.copy()
                primary[path[1:]] = path[:-1]
                yield primary


def _path(join: int, child: int, onward: Indexes) -> list[int]:
    path = [join, child]
    while onward[path[-1]] != path[-1]:
        path.append(onward[path[-1]])
    return path
