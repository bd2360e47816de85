"""Two classic ways to share a port among flows. Both know a packet's flow from the simulator.

Ideal fair queueing is that of Demers, Keshav and Shenker (SIGCOMM 1989): packets leave in the
order in which a port that sent a bit of each flow in turn would finish them. Stochastic fair
queueing (McKenney, 1990) hashes flows to a few queues, which share by deficit round robin.

The buffer's threshold, and the depth that egress sees, are those of the packet's own queue.
"""

from typing import Annotated

from p4fabric_engine.models import finish_tags, rank_tree
from p4fabric_engine.models.finish_tags import FinishTags
from p4fabric_engine.models.rank_tree import RANK_MASK, RankTree
from p4fabric_engine.native.kernels import EntryPoint, kernel
from p4fabric_engine.native.layout import Inline
from p4fabric_engine.native.records import Record
from p4fabric_engine.network.link import Port
from p4fabric_engine.packet import Packet
from p4fabric_engine.switch.port_scheduler import PortScheduler, charge, choose_queue
from p4fabric_engine.switch.traffic_manager import CELL_BYTES, MAX_DEPTH

_MIX = 0x2545F4914F6CDD1D


class FlowQueues(Record):
    packets: Annotated[RankTree, Inline()]
    backlogs: Annotated[RankTree, Inline()]  # bytes, by queue
    # Ideal fair queueing, whose rounds are a byte long.
    link: Port
    round: float  # R
    round_at_ps: float
    active: Annotated[FinishTags, Inline()]
    # Stochastic fair queueing.
    queue_count: int  # 0 for a queue for each flow
    salt: int
    backlogged: int
    scheduler: PortScheduler


@kernel
def _queue_of(model: FlowQueues, packet: Packet) -> int:
    """A flow's ACKs are another flow, and all that switches make is one more."""
    flow = 2 * packet.flow + packet.is_ack + 1 if packet.flow >= 0 else 0
    if not model.queue_count:
        return flow
    mixed = (flow ^ model.salt) * _MIX
    return ((mixed ^ mixed >> 29) * _MIX >> 32 & RANK_MASK) % model.queue_count


@EntryPoint
def backlog_bytes(model: FlowQueues, packet: Packet) -> int:
    return rank_tree.bucket(model.backlogs, _queue_of(model, packet))


@kernel
def _depth(size_bytes: int) -> int:
    return min(-(-size_bytes // CELL_BYTES), MAX_DEPTH)


@kernel
def _join(model: FlowQueues, packet: Packet) -> int:
    queue = _queue_of(model, packet)
    held_bytes = rank_tree.add_to_bucket(model.backlogs, queue, packet.length)
    packet.phv.enq_qdepth = _depth(held_bytes - packet.length)
    return queue


@EntryPoint
def leave(model: FlowQueues, packet: Packet) -> int:
    queue = _queue_of(model, packet)
    held_bytes = rank_tree.add_to_bucket(model.backlogs, queue, 0 - int(packet.length))
    packet.phv.deq_qdepth = _depth(held_bytes)
    if model.queue_count and not held_bytes:
        model.backlogged ^= 1 << queue
    return 0


@kernel
def _advance_round(model: FlowQueues, now_ps: int) -> None:
    """A round takes a byte's time for each active flow, so it speeds up as each one finishes."""
    while model.active.count:
        round_ps = model.active.count * model.link.ps_per_byte
        whole = int(model.round)
        due = whole + (finish_tags.next_due(model.active) - whole & RANK_MASK)
        due_ps = model.round_at_ps + (due - model.round) * round_ps
        if due_ps > now_ps:
            model.round += (now_ps - model.round_at_ps) / round_ps
            model.round = min(model.round, due)  # whatever the rounding
            break
        model.round, model.round_at_ps = due, due_ps
        finish_tags.review_next(model.active)
    model.round_at_ps = now_ps


@EntryPoint
def arrive_ideally(model: FlowQueues, packet: Packet, now_ps: int, port_depth: int) -> int:
    _advance_round(model, now_ps)
    tag = finish_tags.tag_of(model.active, _join(model, packet), int(model.round))
    tag.finish += packet.length
    rank_tree.push(model.packets, tag.finish, packet.address)
    return 1


@EntryPoint
def choose_ideally(model: FlowQueues) -> int:
    return rank_tree.pop(model.packets, rank_tree.least_rank(model.packets))


@EntryPoint
def arrive_hashed(model: FlowQueues, packet: Packet, now_ps: int, port_depth: int) -> int:
    queue = _join(model, packet)
    model.backlogged |= 1 << queue
    rank_tree.push(model.packets, queue, packet.address)
    return 1


@EntryPoint
def choose_in_turn(model: FlowQueues) -> int:
    queue = choose_queue(model.scheduler, model.backlogged)
    packet = Packet(rank_tree.pop(model.packets, queue))
    charge(model.scheduler, queue, packet.length, 0)
    return packet.address
