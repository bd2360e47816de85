"""Blocks: the parts of a graph that no single failure splits (Hopcroft and Tarjan, 1973).

They say which switches no plan can protect, and give a tree that protects all the others.
"""

from typing import NamedTuple

import numpy as np

from p4fabric.planner.graph import NONE, Lists, lists_of
from p4fabric.sketch import Indexes, compiled


class Blocks(NamedTuple):
    """A depth-first forest. A block goes by its first node, whose parent it hangs from."""

    order: Indexes
    parent: Indexes
    low: Indexes  # the earliest node that a node's subtree has a link to
    block: Indexes  # NONE where a tree starts
    component: Indexes  # where a node's tree starts


@compiled
def find_blocks(neighbours: Lists, start: int, second: int) -> Blocks:
    """The walk begins at `start`, and goes on to its neighbour `second` unless that is NONE."""
    starts, peers = neighbours
    count = len(starts) - 1
    order, visit = np.empty(count, np.int32), np.full(count, NONE, np.int32)
    parent, block = visit.copy(), visit.copy()
    low, component, cursor = visit.copy(), visit.copy(), starts.copy()
    visited = 0
    for offset in range(count):
        origin = (start + offset) % count
        node = origin if visit[origin] == NONE else NONE
        while node != NONE:
            if visit[node] == NONE:
                order[visited], visit[node], low[node] = node, visited, visited
                component[node] = origin
                visited += 1
            child = second if visited == 1 else NONE
            while child == NONE and cursor[node] < starts[node + 1]:
                peer = peers[cursor[node]]
                cursor[node] += 1
                if visit[peer] == NONE:
                    child = int(peer)
                else:
                    low[node] = min(low[node], visit[peer])
            if child != NONE:
                parent[child], node = node, child
            else:
                if parent[node] != NONE:
                    low[parent[node]] = min(low[parent[node]], low[node])
                node = int(parent[node])
    for index in range(count):
        node = int(order[index])
        if parent[node] != NONE:
            block[node] = node if low[node] >= visit[parent[node]] else block[parent[node]]
        low[node] = order[low[node]]
    return Blocks(order, parent, low, block, component)


def block_sizes(blocks: Blocks) -> Indexes:
    """By node, the size of its block without the node that it hangs from: 1 behind a bridge."""
    sizes = np.bincount(blocks.block + 1)
    sizes[0] = 0
    return sizes[blocks.block + 1].astype(np.int32)


def ascending_links(neighbours: Lists, blocks: Blocks, backup_root: int) -> Lists:
    """Links directed so that any tree along them has a backup for every link and switch.

    They ascend an st-numbering of each block (Tarjan, 1986). A switch's ancestors are then all
    below it, and it has a neighbour above it to fall back on (Itai and Rodeh, 1988).
    """
    order, parent, low, block, _ = (array.tolist() for array in blocks)
    after, before = [NONE] * (len(order) + 1), [NONE] * (len(order) + 1)
    is_above = [False] * len(order)  # than the child of it that was placed last
    for node in order[1:]:
        if block[node] == NONE:
            break
        goes_after = block[node] == node or (
            low[node] != parent[block[node]] and is_above[low[node]]
        )
        left = parent[node] if goes_after else before[parent[node]]
        before[node], after[node] = left, after[left]
        after[left] = before[after[node]] = node
        if block[node] != node:
            is_above[parent[node]] = not goes_after
    rank, node = np.zeros(len(order), np.int32), order[0]
    while after[node] != NONE:
        rank[after[node]] = rank[node] + 1
        node = after[node]
    tails, heads = neighbours.owners(), neighbours.items
    # The first link of a block that hangs from a switch is kept for the backup.
    is_kept = (blocks.block[heads] == heads) & (blocks.parent[heads] == tails)
    is_kept &= (block_sizes(blocks)[heads] > 1) & (heads != backup_root)
    ascends = (rank[tails] < rank[heads]) & ~is_kept
    ascends &= (heads != backup_root) | (tails == order[0])
    return lists_of(len(order), tails[ascends], heads[ascends])
