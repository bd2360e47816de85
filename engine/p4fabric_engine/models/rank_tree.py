"""A bucket for every 32-bit rank, under a tree of bitmaps that find-first-set descends.

This is the hierarchical queue of Saeed et al., "Eiffel: Efficient and Flexible Software Packet
Scheduling" (NSDI 2019). Its nodes exist only while they are occupied, so it can cover all ranks,
and none shares an overflow bucket. Ranks may wrap while those held are less than 2**30 apart.
"""

from typing import Annotated

from p4fabric_engine.native.kernels import kernel
from p4fabric_engine.native.layout import Inline
from p4fabric_engine.native.machine import leading_zeros
from p4fabric_engine.native.pool import Chain, Pool, give_back, take
from p4fabric_engine.native.records import Array, Record

RANK_MASK = 0xFFFFFFFF
_DIGIT_BITS, _DIGITS = 6, 64
_ROOT_SHIFT = 30
_LAST_QUARTER, _FIRST_AND_LAST_QUARTERS = 3, 0b1001


class Node(Record):
    parent: "Node"
    occupied: int  # a bit for each child
    children: Annotated[Array[int], Inline(_DIGITS)]  # nodes, or at the bottom what buckets hold


class RankTree(Record):
    nodes: Pool
    root: Annotated[Node, Inline()]


@kernel
def is_empty(tree: RankTree) -> bool:
    return tree.root.occupied == 0


@kernel
def is_before(rank: int, other: int) -> bool:
    return (rank - other) >> 31 & 1 == 1


@kernel
def _leaf_of(tree: RankTree, rank: int) -> Node:
    """It is made if need be, and must then be given a value."""
    node = tree.root
    for shift in range(_ROOT_SHIFT, 0, -_DIGIT_BITS):
        digit = (rank & RANK_MASK) >> shift & _DIGITS - 1
        if not node.occupied >> digit & 1:
            child = Node(take(tree.nodes))
            child.parent, child.occupied = node, 0
            node.children[digit] = child.address
            node.occupied |= 1 << digit
        node = Node(node.children[digit])
    return node


@kernel
def bucket(tree: RankTree, rank: int) -> int:
    """What it holds, or 0."""
    found = tree.root.address
    for shift in range(_ROOT_SHIFT, -1, -_DIGIT_BITS):
        digit = (rank & RANK_MASK) >> shift & _DIGITS - 1
        if not Node(found).occupied >> digit & 1:
            return 0
        found = Node(found).children[digit]
    return found


@kernel
def set_bucket(tree: RankTree, rank: int, value: int) -> None:
    """0 empties it."""
    node, digits = _leaf_of(tree, rank), rank & RANK_MASK
    node.children[digits & _DIGITS - 1] = value
    node.occupied |= 1 << (digits & _DIGITS - 1)
    if value:
        return
    while True:
        node.occupied ^= 1 << (digits & _DIGITS - 1)
        if node.occupied or not node.parent:
            return
        emptied, node = node, node.parent
        give_back(tree.nodes, emptied.address)
        digits >>= _DIGIT_BITS


@kernel
def add_to_bucket(tree: RankTree, rank: int, amount: int) -> int:
    """For a tree of counts. Returns the new one."""
    total = bucket(tree, rank) + amount
    set_bucket(tree, rank, total)
    return total


@kernel
def _first_set(word: int) -> int:
    return 63 - leading_zeros(word & -word)


@kernel
def least_rank(tree: RankTree) -> int:
    """The tree must not be empty."""
    node = tree.root
    has_wrapped = node.occupied == _FIRST_AND_LAST_QUARTERS
    rank = _LAST_QUARTER if has_wrapped else _first_set(node.occupied)
    for _ in range(_ROOT_SHIFT // _DIGIT_BITS):
        node = Node(node.children[rank & _DIGITS - 1])
        rank = rank << _DIGIT_BITS | _first_set(node.occupied)
    return rank


@kernel
def push(tree: RankTree, rank: int, item: int) -> None:
    """An item begins with a word for its link. A bucket holds the last of a ring of them."""
    last, added = Chain(bucket(tree, rank)), Chain(item)
    added.next = last.next if last else added
    if last:
        last.next = added
    set_bucket(tree, rank, item)


@kernel
def pop(tree: RankTree, rank: int) -> int:
    """Of the items with that rank, the one that came first."""
    last = Chain(bucket(tree, rank))
    first = last.next
    last.next = first.next
    if first.address == last.address:
        set_bucket(tree, rank, 0)
    return first.address
