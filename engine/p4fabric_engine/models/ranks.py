"""Holds a calendar queue against an exact queue of the ranks that its P4 gives.

An inversion is a packet that leaves while one of a lower rank waits. A packet is misplaced if
the sketch put it in a later round than an exact record of each flow would have. The model can
also be that exact queue, and then decides the order itself.
"""

from typing import Annotated

from p4fabric_engine.models import finish_tags, rank_tree
from p4fabric_engine.models.finish_tags import FinishTags
from p4fabric_engine.models.rank_tree import RANK_MASK, RankTree, is_before
from p4fabric_engine.native.kernels import EntryPoint, kernel
from p4fabric_engine.native.layout import Inline
from p4fabric_engine.native.records import Record
from p4fabric_engine.packet import Packet

ROUND_BITS = 16  # of a rank, below its round


class Ranks(Record):
    sorts: bool
    packets: Annotated[RankTree, Inline()]  # if it sorts
    waiting: Annotated[RankTree, Inline()]  # counts, by rank
    exact: Annotated[FinishTags, Inline()]
    ranked: int
    inversions: int
    round_inversions: int  # those in which the lower rank was of an earlier round
    sketched: int
    misplaced: int


@kernel
def _round_of(rank: int) -> int:
    return rank >> ROUND_BITS << ROUND_BITS


@kernel
def _check_sketch(model: Ranks, packet: Packet, port_depth: int) -> None:
    phv, exact = packet.phv, model.exact
    floor = int(phv.tm_rank_floor)
    while exact.count and is_before(finish_tags.next_due(exact), floor):
        finish_tags.review_next(exact)
    tag = finish_tags.tag_of(exact, phv.tm_flow, floor)
    if port_depth == 0:  # nothing of the flow's is ahead of it
        tag.finish = floor
    model.sketched += 1
    model.misplaced += is_before(_round_of(tag.finish), _round_of(phv.tm_rank))
    tag.finish = tag.finish + phv.tm_rank_cost & RANK_MASK


@EntryPoint
def arrive(model: Ranks, packet: Packet, now_ps: int, port_depth: int) -> int:
    """A packet of no flow is the calendar's own, and has no rank."""
    if not packet.phv.tm_flow:
        return 0
    if packet.phv.tm_rank_cost:
        _check_sketch(model, packet, port_depth)
    rank_tree.add_to_bucket(model.waiting, packet.phv.tm_rank, 1)
    if model.sorts:
        rank_tree.push(model.packets, packet.phv.tm_rank, packet.address)
    return int(model.sorts)


@EntryPoint
def choose(model: Ranks) -> int:
    return rank_tree.pop(model.packets, rank_tree.least_rank(model.packets))


@EntryPoint
def leave(model: Ranks, packet: Packet) -> int:
    if packet.phv.tm_flow:
        rank, least = int(packet.phv.tm_rank), rank_tree.least_rank(model.waiting)
        model.ranked += 1
        model.inversions += rank != least
        model.round_inversions += _round_of(rank) != _round_of(least)
        rank_tree.add_to_bucket(model.waiting, rank, -1)
    return 0
