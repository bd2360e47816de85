"""Queues in a shared buffer, served by strict priority with the highest number first.

A queue may take a share of what is free (dynamic thresholds: Choudhury and Hahne, 1998), so a
congested port cannot starve the others. A packet leaves the buffer as its transmission begins.
"""

from typing import Annotated

from p4fabric_engine.native.kernels import kernel
from p4fabric_engine.native.layout import Inline
from p4fabric_engine.native.machine import leading_zeros
from p4fabric_engine.native.records import NULL, Array, Record
from p4fabric_engine.packet import Packet

QUEUES_PER_PORT = 32
CELL_BYTES = 80
_MAX_DEPTH = (1 << 19) - 1  # what v1model's depth fields hold


class Queue(Record):
    first: Packet
    last: Packet
    backlog_bytes: int
    depth: int  # in the unit that the program sees
    left_bytes: int  # all that has ever left it


class PortQueues(Record):
    backlogged: int  # a bit for each queue that holds a packet
    paused: int  # and for each that the peer has paused
    backlog_bytes: int
    queues: Annotated[Array[Queue], Inline(QUEUES_PER_PORT)]


class Buffer(Record):
    free_bytes: int
    share: float  # alpha
    counts_cells: bool


@kernel
def _depth_of(buffer: Buffer, packet: Packet) -> int:
    return (packet.length + CELL_BYTES - 1) // CELL_BYTES if buffer.counts_cells else 1


@kernel
def ready_queues(port: PortQueues) -> int:
    return port.backlogged & ~port.paused


@kernel
def has_room(buffer: Buffer, port: PortQueues, packet: Packet) -> bool:
    backlog_bytes = port.queues[packet.phv.priority].backlog_bytes
    return packet.length <= buffer.free_bytes and backlog_bytes < buffer.share * buffer.free_bytes


@kernel
def enqueue(buffer: Buffer, port: PortQueues, packet: Packet) -> None:
    priority = packet.phv.priority
    queue = port.queues[priority]
    packet.phv.enq_qdepth = min(queue.depth, _MAX_DEPTH)
    packet.next = NULL
    if queue.first:
        queue.last.next = packet
    else:
        queue.first = packet
        port.backlogged |= 1 << priority
    queue.last = packet
    queue.depth += _depth_of(buffer, packet)
    queue.backlog_bytes += packet.length
    port.backlog_bytes += packet.length
    buffer.free_bytes -= packet.length


@kernel
def dequeue(buffer: Buffer, port: PortQueues, among: int) -> Packet:
    """`among` has a bit for each queue to choose from. They must hold packets."""
    priority = 63 - leading_zeros(among)
    queue = port.queues[priority]
    packet = queue.first
    queue.first = packet.next
    if not queue.first:
        port.backlogged &= ~(1 << priority)
    queue.depth -= _depth_of(buffer, packet)
    queue.backlog_bytes -= packet.length
    queue.left_bytes += packet.length
    port.backlog_bytes -= packet.length
    buffer.free_bytes += packet.length
    packet.phv.deq_qdepth = min(queue.depth, _MAX_DEPTH)
    return packet
