import heapq
import random

import pytest

from p4fabric_engine.models import rank_tree
from p4fabric_engine.models.rank_tree import Node, RankTree
from p4fabric_engine.native.kernels import EntryPoint
from p4fabric_engine.native.pool import new_pool
from p4fabric_engine.native.records import Array


@EntryPoint
def push_or_pop(tree: RankTree, rank: int, item: int) -> int:
    if not item:
        return rank_tree.pop(tree, rank_tree.least_rank(tree))
    rank_tree.push(tree, rank, item)
    return 0


@pytest.mark.parametrize("spread", [3, 10**7])
def test_it_gives_a_heaps_order_through_a_wrap_and_then_holds_no_memory(spread):
    nodes, items = new_pool(Node.size()), Array.allocate(int, 3000)
    tree, heap, draw = RankTree.allocate(nodes=nodes), [], random.Random(1)
    now = 2**32 - 20 * spread

    def pop():
        rank, item = heapq.heappop(heap)
        assert push_or_pop(tree, 0, 0) == item
        return rank

    for index in range(3000):
        heapq.heappush(heap, entry := (now + draw.randrange(spread), items.address + 8 * index))
        push_or_pop(tree, *entry)
        if len(heap) > 20:
            now = pop()
    assert now > 2**32
    while heap:
        pop()
    assert nodes.in_use == 0
