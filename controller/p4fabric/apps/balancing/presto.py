"""Sets Presto up. A failure changes no tree, only the turns that leaves give them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property

import numpy as np

from p4fabric.apps.balancing.balancer import Balancer, Groups
from p4fabric.balancing.spanning_trees import (
    MAX_TREES,
    Backup,
    ByLeaf,
    backups,
    schedule,
    spanning_trees,
    tree_weights,
)
from p4fabric.entries import Entry, Prefix, default_entry, entry
from p4fabric.features.load_balancer import LoadBalancerSettings
from p4fabric.routing.ways import Group, members
from p4fabric.switch import Switch
from p4fabric.topology import Port, Topology

# As in p4src/presto.p4.
_TREE_BITS, _LEAF_BITS = 8, 16
_SCHEDULE_ENTRIES = 16384
_NO_LEAF = 2**_LEAF_BITS - 1


class Presto(Balancer):
    def __init__(self, settings: LoadBalancerSettings, topology: Topology) -> None:
        super().__init__(settings, topology)
        self._leaves = list(self._prefixes)
        self._trees = spanning_trees(self._graph, self._leaves)
        # Of each leaf, towards each.
        self._schedules: dict[str, list[tuple[int, ...]]] = {}
        self._rescheduled: set[str] = set()

    def weigh(self, plan: Mapping[str, Groups]) -> Mapping[str, Groups]:
        weighed = self._by_capacity(plan)
        shares = self._shares(weighed)
        weights = np.array([tree_weights(tree, self._leaves, shares) for tree in self._trees])
        schedule_of = cache(schedule)
        schedules = {
            leaf: [schedule_of(tuple(each)) for each in weights[:, index].T.tolist()]
            for index, leaf in enumerate(self._leaves)
        }
        self._rescheduled = {s for s in schedules if schedules[s] != self._schedules.get(s)}
        self._schedules = schedules
        return weighed

    def has_news_for(self, switch: str) -> bool:
        return switch in self._rescheduled

    def _shares(self, plan: Mapping[str, Groups]) -> Mapping[Port, ByLeaf]:
        shares: dict[Port, ByLeaf] = defaultdict(lambda: np.zeros(len(self._leaves)))
        for switch, groups in plan.items():
            for group, leaves in groups.items():
                indexes = list(members(leaves))
                for number, count in Counter(group).items():
                    shares[self._topology.ports[switch][number]][indexes] = count / len(group)
        return shares

    def route_entries(self, switch: str, groups: Groups, ids: Mapping[Group, int]) -> list[Entry]:
        """A schedule goes by the first leaf that has it. One with no room is left to routing."""
        entries, room = [], _SCHEDULE_ENTRIES
        known: dict[tuple[int, ...], int] = {}
        for leaf, trees in enumerate(self._schedules.get(switch, ())):
            if self._leaves[leaf] == switch:
                continue
            if known.setdefault(trees, leaf) == leaf and len(trees) <= room:
                room -= len(trees)
                entries += [
                    entry("presto.schedules", {"schedule": leaf, "turn": turn}, "take", tree=tree)
                    for turn, tree in enumerate(trees)
                ]
            label = {"leaf": leaf, "id": known[trees], "length": max(1, len(trees))}
            entries += [
                entry("presto.destinations", {"dst": prefix}, "label", **label)
                for prefix in self._prefixes[self._leaves[leaf]]
            ]
        return entries

    def _modes(self, switch: Switch) -> Iterable[Entry]:
        leaf = self._leaves.index(switch.name) if switch.name in self._prefixes else _NO_LEAF
        yield default_entry("presto.mode", "on", leaf=leaf, flowcell=self._settings.flowcell)

    def _fixed_entries(self, switch: Switch) -> Iterator[Entry]:
        yield from self._labels[switch.name]
        for number, port in self._topology.ports[switch.name].items():
            if port.peer in self._topology.host_by_name:
                yield entry("presto.host_ports", {"port": number})

    @cached_property
    def _labels(self) -> Mapping[str, list[Entry]]:
        choices = backups(self._graph, self._trees)
        labels: dict[str, list[Entry]] = {switch: [] for switch in self._graph}
        for number, tree in enumerate(self._trees):
            first = number << _LEAF_BITS
            ways = [(Prefix(first, _TREE_BITS), port) for port in tree.up.values()]
            for index, leaf in enumerate(self._leaves):
                label = Prefix(first | index, _TREE_BITS + _LEAF_BITS)
                ways += [(label, port) for port in tree.way_down(leaf)]
            for label, port in ways:
                best = choices[port] or [Backup(port, MAX_TREES)]
                backup = best[number % len(best)]
                params = {"backup_port": backup.port.number, "backup_tree": backup.tree}
                labels[port.node].append(
                    entry("presto.labels", {"label": label}, "follow", port=port.number, **params)
                )
        return labels
