"""Queues in a shared buffer, served with the highest number first unless a port has a scheduler.

A queue may take a share of what is free (dynamic thresholds: Choudhury and Hahne, 1998), so a
congested port cannot starve the others. A packet leaves the buffer as its transmission begins.
"""

from typing import Annotated

from p4fabric_engine.native.kernels import kernel
from p4fabric_engine.native.layout import CACHE_LINE_BYTES, U32, Inline
from p4fabric_engine.native.machine import call, leading_zeros, prefetch
from p4fabric_engine.native.records import NULL, Array, Record
from p4fabric_engine.packet import Packet, warm
from p4fabric_engine.switch import port_scheduler
from p4fabric_engine.switch.port_scheduler import PortScheduler, charge, choose_queue

QUEUES_PER_PORT = port_scheduler.QUEUES_PER_PORT
CELL_BYTES = 80
MAX_DEPTH = (1 << 19) - 1  # what v1model's depth fields hold


class Queue(Record):
    first: Packet
    last: Packet
    backlog_bytes: int
    left_bytes: int  # all that has ever left it
    depth: U32  # in the unit that the program sees
    kept_packets: U32  # by the port's model, and not in this list


class QueueModel(Record):
    """Functions, by address, that watch some of a port's queues or put their packets in order.

    Each is given `state`, and all but `choose` a packet. `backlog_bytes` may be 0.
    """

    state: int
    backlog_bytes: int  # what the packet's queue holds, as far as its admission goes
    arrive: int  # also given the time and the port's depth; returns whether it keeps the packet
    choose: int  # gives back one that it kept
    leave: int


class PortQueues(Record):
    backlogged: U32  # a bit for each queue that holds a packet
    paused: U32  # for each that the peer has paused
    held: U32  # for each that the program has paused
    shaped: U32  # and for each that has a shaper
    modelled: U32  # and for each that the model sees
    depth: int
    backlog_bytes: int
    scheduler: PortScheduler
    model: QueueModel
    queues: Annotated[Array[Queue], Inline(QUEUES_PER_PORT)]


class Buffer(Record):
    free_bytes: int
    share: float  # alpha
    queue_limit_bytes: int
    counts_cells: bool


@kernel
def _depth_of(buffer: Buffer, packet: Packet) -> int:
    return (packet.length + CELL_BYTES - 1) // CELL_BYTES if buffer.counts_cells else 1


@kernel
def ready_queues(port: PortQueues) -> int:
    return port.backlogged & ~(port.paused | port.held)


@kernel
def must_queue(port: PortQueues, packet: Packet) -> bool:
    """Whether the packet would have to, even if the link were free."""
    special = port.held | port.shaped | port.modelled
    return port.backlogged | port.paused | special >> packet.phv.priority & 1 != 0


@kernel
def has_room(buffer: Buffer, port: PortQueues, packet: Packet) -> bool:
    backlog_bytes = port.queues[packet.phv.priority].backlog_bytes
    if port.modelled >> packet.phv.priority & 1 and port.model.backlog_bytes:
        backlog_bytes = call(port.model.backlog_bytes, port.model.state, packet)
    room_bytes = min(buffer.free_bytes, buffer.queue_limit_bytes - backlog_bytes)
    return packet.length <= room_bytes and backlog_bytes < buffer.share * buffer.free_bytes


@kernel
def enqueue(buffer: Buffer, port: PortQueues, packet: Packet, now_ps: int) -> None:
    priority = packet.phv.priority
    queue = port.queues[priority]
    packet.phv.enq_qdepth = min(queue.depth, MAX_DEPTH)
    packet.next = NULL
    model = port.model
    if port.modelled >> priority & 1 and call(
        model.arrive, model.state, packet, now_ps, port.depth
    ):
        queue.kept_packets += 1
    elif queue.first:
        queue.last.next = packet
        queue.last = packet
    else:
        queue.first = queue.last = packet
    port.backlogged |= 1 << priority
    queue.depth += _depth_of(buffer, packet)
    port.depth += _depth_of(buffer, packet)
    queue.backlog_bytes += packet.length
    port.backlog_bytes += packet.length
    buffer.free_bytes -= packet.length


@kernel
def _warm_head(packet: Packet) -> None:
    """Start loading what the next two departures need. This packet's record came one ago."""
    prefetch(packet.phv.address)
    prefetch(packet.phv.address + CACHE_LINE_BYTES)
    if packet.next:
        warm(packet.next)


@kernel
def dequeue(buffer: Buffer, port: PortQueues, among: int, now_ps: int) -> Packet:
    """`among` has a bit for each queue to choose from. They must hold packets."""
    scheduler = port.scheduler
    priority = choose_queue(scheduler, among) if scheduler else 63 - leading_zeros(among)
    queue = port.queues[priority]
    if queue.kept_packets:
        packet = Packet(call(port.model.choose, port.model.state))
        priority = packet.phv.priority
        queue = port.queues[priority]
        queue.kept_packets -= 1
    else:
        packet, queue.first = queue.first, queue.first.next
        if queue.first:
            _warm_head(queue.first)
    if scheduler and (scheduler.shaped | scheduler.shared) >> priority & 1:
        charge(scheduler, priority, packet.length, now_ps)
    if not queue.first and not queue.kept_packets:
        port.backlogged &= ~(1 << priority)
    queue.depth -= _depth_of(buffer, packet)
    port.depth -= _depth_of(buffer, packet)
    queue.backlog_bytes -= packet.length
    queue.left_bytes += packet.length
    port.backlog_bytes -= packet.length
    buffer.free_bytes += packet.length
    packet.phv.deq_qdepth = min(queue.depth, MAX_DEPTH)
    if port.modelled >> priority & 1:
        call(port.model.leave, port.model.state, packet)
    return packet
