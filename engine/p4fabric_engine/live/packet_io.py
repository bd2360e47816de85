"""Frames between a packet socket and a port: in by a shared ring, and out in batches."""

from typing import Annotated

from p4fabric_engine.live import linux
from p4fabric_engine.live.linux import Message, RingFrame, Span
from p4fabric_engine.native.kernels import kernel
from p4fabric_engine.native.layout import Inline, Ref
from p4fabric_engine.native.machine import fence, move_bytes, write16
from p4fabric_engine.native.pool import Pool
from p4fabric_engine.native.records import Array, Record
from p4fabric_engine.network.agenda import Agenda, first_event
from p4fabric_engine.network.link import Port, take_arrival, transmit
from p4fabric_engine.network.world import DropReason, World, drop
from p4fabric_engine.packet import Packet, first_byte, free_packet, new_packet

BATCH = 64
_ADDRESS_BYTES = 12
_VLAN_TAG_BYTES = 4


class PacketSocket(Record):
    agenda: Annotated[Agenda, Inline()]
    port: Annotated[Port, Inline()]
    descriptor: int
    ring: int
    frame_bytes: int
    frame_count: int
    next_index: int
    packets: Pool
    max_wait_ps: int
    late_after_ps: int
    zeros: int  # stands in for a payload that is not stored
    messages: Annotated[Array[Message], Inline(BATCH)]
    spans: Annotated[Array[Span], Inline(2 * BATCH)]
    batch: Annotated[Array[Ref[Packet]], Inline(BATCH)]
    received: int
    sent: int
    oversized: int
    unchecksummed: int
    refused: int
    late: int
    max_lag_ps: int
    is_echo: bool
    echo_ps_per_byte: float
    last_arrival_ps: int


@kernel
def next_frame(socket: PacketSocket) -> RingFrame:
    return RingFrame(socket.ring + socket.next_index * socket.frame_bytes)


@kernel
def receive_frames(
    world: World, socket: PacketSocket, since_ps: int, now_ps: int, wall_ns: int, ps_per_ns: float
) -> None:
    """Put what the ring holds on the socket's link.

    Each frame keeps the time at which the kernel took it, so a late loop does not make it a burst.
    """
    for _ in range(socket.frame_count):
        frame = next_frame(socket)
        if not frame.status & linux.TP_STATUS_USER:
            return
        fence()
        age_ns = min(max(0, wall_ns - frame.seconds * 10**9 - frame.nanoseconds), 10**12)
        if frame.captured < frame.length:
            socket.oversized += 1
        else:
            arrival_ps = max(since_ps, now_ps - int(age_ns * ps_per_ns))
            _put_on_link(world, socket, _copy_frame(socket, frame), arrival_ps)
        fence()
        frame.status = linux.TP_STATUS_KERNEL
        socket.next_index = (socket.next_index + 1) % socket.frame_count


@kernel
def _copy_frame(socket: PacketSocket, frame: RingFrame) -> Packet:
    socket.received += 1
    socket.unchecksummed += frame.status & linux.TP_STATUS_CSUMNOTREADY != 0
    packet = new_packet(socket.packets, frame.length, frame.length)
    move_bytes(first_byte(packet), frame.address + frame.mac_offset, frame.length)
    if frame.status & linux.TP_STATUS_VLAN_VALID:  # the kernel took the tag out
        packet.length = packet.held = frame.length + _VLAN_TAG_BYTES
        start = first_byte(packet)
        move_bytes(start, start + _VLAN_TAG_BYTES, _ADDRESS_BYTES)
        write16(start + _ADDRESS_BYTES, frame.vlan_tpid)
        write16(start + _ADDRESS_BYTES + 2, frame.vlan_tci)
    return packet


@kernel
def _put_on_link(world: World, socket: PacketSocket, packet: Packet, arrival_ps: int) -> None:
    port = socket.port
    packet.last_port = port.id
    # An echo went through the kernel in a batch, which must not reach a switch as a burst.
    arrival_ps = max(
        arrival_ps, socket.last_arrival_ps + int(socket.echo_ps_per_byte * packet.length)
    )
    socket.last_arrival_ps = arrival_ps
    if port.busy_until_ps - arrival_ps > socket.max_wait_ps:
        drop(world, packet, arrival_ps, DropReason.QUEUE.value)
    else:
        transmit(world, port, packet, max(arrival_ps, port.busy_until_ps))


@kernel
def send_frames(socket: PacketSocket, until_ps: int, now_ps: int) -> int:
    """Send what has come to the end of its link. Returns when the next frame will."""
    count = 0
    while True:
        due_ps, _ = first_event(socket.agenda)
        if count == BATCH or (count and due_ps > until_ps):
            _send_batch(socket, count)
            count = 0
        if due_ps > until_ps:
            return due_ps
        socket.late += now_ps - due_ps > socket.late_after_ps
        socket.max_lag_ps = max(socket.max_lag_ps, now_ps - due_ps)
        _add_to_batch(socket, count, take_arrival(socket.port))
        count += 1


@kernel
def _add_to_batch(socket: PacketSocket, index: int, packet: Packet) -> None:
    socket.batch[index] = packet
    held, rest = socket.spans[2 * index], socket.spans[2 * index + 1]
    held.start, held.length = first_byte(packet), packet.held
    rest.start, rest.length = socket.zeros, packet.length - packet.held
    socket.messages[index].spans = held
    socket.messages[index].span_count = 2 if rest.length else 1


@kernel
def _send_batch(socket: PacketSocket, count: int) -> None:
    done = 0
    while done < count:
        first = socket.messages[done].address
        sent = linux.sendmmsg(socket.descriptor, first, count - done, linux.MSG_DONTWAIT)
        if sent > 0:
            socket.sent += sent
        else:  # that one is too long, or the interface is down or full; the next may still go
            socket.refused += 1
        done += max(1, sent)
    for index in range(count):
        free_packet(socket.batch[index])
