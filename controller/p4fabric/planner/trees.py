"""The compiled steps of the search: Algorithms 3 to 5 of Sundial (Li et al., OSDI 2020).

A tree is an array of parents. In a backup edge, `source` is the backup parent of `node`.
"""

from typing import NamedTuple

import numpy as np

from p4fabric.planner.graph import NONE, Flags, Lists
from p4fabric.sketch import Indexes, compiled

_PATHS_PER_EDGE = 8


class Rules(NamedTuple):
    """What decides whether an edge can be a backup."""

    neighbours: Lists
    domains: Lists  # those whose failure takes a switch with it
    gateway: Indexes  # the nearest switch that all its paths to the roots cross, or NONE
    is_bridged: Flags  # its link to the gateway is the only way there


class Growth(NamedTuple):
    parent: Indexes
    order: Indexes  # the nodes that were reached, each after its parent


@compiled
def _is_member(domains: Lists, node: int, domain: int) -> bool:
    index, end = domains.starts[node], domains.starts[node + 1]
    while index < end and domains.items[index] != domain:
        index += 1
    return bool(index < end)


@compiled
def _fails_with(domains: Lists, ancestor: int, source: int, node: int) -> bool:
    """Whether one failure can take both `ancestor` and `source`, and leave `node`."""
    for index in range(domains.starts[source], domains.starts[source + 1]):
        domain = domains.items[index]
        if _is_member(domains, ancestor, domain) and not _is_member(domains, node, domain):
            return True
    return ancestor == source


@compiled
def _is_usable(rules: Rules, primary: Indexes, source: int, node: int) -> bool:
    """Algorithm 3: the no-ancestor and disjoint-failure-domain conditions.

    Nothing survives its gateway, so that may be a backup parent though it is an ancestor.
    """
    if source == rules.gateway[node]:
        return bool(rules.is_bridged[node] or source != primary[node])
    ancestor = primary[node]
    while ancestor != NONE and not _fails_with(rules.domains, ancestor, source, node):
        ancestor = primary[ancestor]
    return bool(ancestor == NONE)


@compiled
def depths_in(parent: Indexes) -> Indexes:
    depth, path = np.full(len(parent), NONE, np.int32), np.empty(len(parent), np.int32)
    for first in range(len(parent)):
        node, length = first, 0
        while node != NONE and depth[node] == NONE:
            path[length], node = node, parent[node]
            length += 1
        above = NONE if node == NONE else depth[node]
        for step in range(length):
            depth[path[step]] = above + length - step
    return depth


@compiled
def grow(rules: Rules, origins: Indexes, kept: Indexes, primary: Indexes) -> Growth:
    """A shallowest tree from `origins`, except that a node stays with its parent in `kept`.

    Given a `primary` tree, this is Algorithm 4: only usable edges are taken, and a node counts as
    no shallower than it is there. `kept` and `primary` may be empty.
    """
    starts, peers = rules.neighbours
    count = len(starts) - 1
    floor = depths_in(primary) if len(primary) else np.zeros(count, np.int32)
    parent, order = np.full(count, NONE, np.int32), np.empty(count, np.int32)
    depth, next_in_level = parent.copy(), parent.copy()
    levels = np.full(2 * count + 1, NONE, np.int32)
    reached = queued = level = 0
    for origin in origins:
        order[reached], depth[origin] = origin, floor[origin]
        reached += 1
    while level < len(levels) and reached < count:
        is_new = queued < reached
        if is_new:
            source = order[queued]
            queued += 1
            next_in_level[source], levels[depth[source]] = levels[depth[source]], source
            if not len(kept):
                continue
        elif levels[level] == NONE:
            level += 1
            continue
        else:
            source = levels[level]
            levels[level] = next_in_level[source]
        for index in range(starts[source], starts[source + 1]):
            node = peers[index]
            if depth[node] != NONE or (is_new and kept[node] != source):
                continue
            if not len(primary) or _is_usable(rules, primary, source, node):
                parent[node], depth[node] = source, max(depth[source] + 1, floor[node])
                order[reached] = node
                reached += 1
    return Growth(parent, order[:reached])


@compiled
def frontier(rules: Rules, backup: Growth) -> Indexes:
    """The edges out of the backup graph, as rows of source and node, but for the root's."""
    starts, peers = rules.neighbours
    is_reached = np.zeros(len(starts) - 1, np.bool_)
    for node in backup.order:
        is_reached[node] = True
    edges, found = np.empty((len(peers), 2), np.int32), 0
    for source in backup.order:
        for index in range(starts[source], starts[source + 1]):
            node = peers[index]
            if not is_reached[node] and (source != backup.order[0] or rules.gateway[node] != NONE):
                edges[found, 0], edges[found, 1] = source, node
                found += 1
    return edges[:found]


@compiled
def _obstacle(rules: Rules, primary: Indexes, hop: int, source: int, node: int) -> int:
    """The nearest switch, from `hop` up, that the new path to `node` must not pass, or NONE."""
    while hop != NONE:
        if hop == node:
            break
        if source != rules.gateway[node] and _fails_with(rules.domains, hop, source, node):
            break
        hop = primary[hop]
    return hop


@compiled
def detours(
    rules: Rules, primary: Indexes, spared: Indexes, source: int, node: int
) -> tuple[Indexes, Indexes]:
    """Algorithm 5: new primary paths to `node` that make `source` usable as its backup parent.

    The search runs backwards from `node`, never over an edge of `spared`, to switches whose own
    path will do. Returns rows of such a switch and the next on the path, and each later step.
    """
    starts, peers = rules.neighbours
    onward, queue = np.full(len(primary), NONE, np.int32), np.empty(len(primary), np.int32)
    joins, found = np.empty((_PATHS_PER_EDGE, 2), np.int32), 0
    queue[0], onward[node], taken, queued = node, node, 0, 1
    while taken < queued and found < _PATHS_PER_EDGE:
        child = queue[taken]
        taken += 1
        for index in range(starts[child], starts[child + 1]):
            peer = peers[index]
            if onward[peer] != NONE or peer == spared[child] or (peer == source and child == node):
                continue
            obstacle = _obstacle(rules, primary, peer, source, node)
            if obstacle == NONE:
                joins[found, 0], joins[found, 1] = peer, child
                found += 1
                if found == _PATHS_PER_EDGE:
                    break
            elif primary[obstacle] == NONE:
                return joins[:0], onward  # every path starts at the root
            elif obstacle != peer:
                queue[queued], onward[peer] = peer, child
                queued += 1
    return joins[:found], onward


@compiled
def backup_depths(depth: Indexes, backup: Growth, is_bridged: Flags, witness: int) -> Indexes:
    """The paper's dynamic programme. The loop is the backup root and `witness`, its parent."""
    worst = np.full(len(depth), NONE, np.int32)
    if witness != NONE:
        worst[backup.parent[witness]], worst[witness] = depth[witness] + 1, 2
    for node in backup.order:
        source = backup.parent[node]
        if source != NONE and node != witness and (worst[source] != NONE or not is_bridged[node]):
            worst[node] = 1 + max(depth[source], worst[source])
    return worst
