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


class PortQueues(Record):
    backlogged: int  # a bit for each queue that holds a packet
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
def enqueue(buffer: Buffer, port: PortQueues, packet: Packet) -> bool:
    """Whether there was room."""
    priority = packet.phv.priority
    queue = port.queues[priority]
    if packet.length > buffer.free_bytes or queue.backlog_bytes >= buffer.share * buffer.free_bytes:
        return False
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
    return True


@kernel
def dequeue(buffer: Buffer, port: PortQueues) -> Packet:
    priority = 63 - leading_zeros(port.backlogged)
    queue = port.queues[priority]
    packet = queue.first
    queue.first = packet.next
    if not queue.first:
        port.backlogged &= ~(1 << priority)
    queue.depth -= _depth_of(buffer, packet)
    queue.backlog_bytes -= packet.length
    port.backlog_bytes -= packet.length
    buffer.free_bytes += packet.length
    packet.phv.deq_qdepth = min(queue.depth, _MAX_DEPTH)
    return packet
