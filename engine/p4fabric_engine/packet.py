"""A packet: its first bytes, its true length, and what the simulator knows of its origin.

The bytes end where the record begins, so headers grow to the left and nothing else moves. Bytes
past the `held` ones are zero, and are not stored.
"""

from p4fabric_engine.native.kernels import kernel
from p4fabric_engine.native.layout import CACHE_LINE_BYTES, I32, U8, U16, U32
from p4fabric_engine.native.machine import move_bytes, prefetch
from p4fabric_engine.native.pool import Pool, give_back, new_pool, take
from p4fabric_engine.native.records import NULL, Record
from p4fabric_engine.program.records import Phv, Pipeline

NO_FLOW = NO_PORT = -1


class Packet(Record):
    next: "Packet"
    next_arrival_ps: int  # of the one behind it on a link, which saves touching that one
    phv: Phv  # while it is inside a switch
    pool: Pool
    length: U32
    held: U16
    capacity: U16
    # Ground truth, which no program can see.
    flow: I32
    last_port: I32
    ip_id: U16
    is_ack: bool
    switch_hops: U8


def new_packet_pool(capacity: int) -> Pool:
    return new_pool(Packet.size(), room_before_bytes=capacity)


@kernel
def new_packet(pool: Pool, length: int, held: int) -> Packet:
    packet = Packet(take(pool))
    packet.phv = NULL
    packet.pool = pool
    packet.length = length
    packet.held = held
    packet.capacity = pool.room_before_bytes
    packet.flow = NO_FLOW
    packet.last_port = NO_PORT
    packet.switch_hops = 0
    return packet


@kernel
def first_byte(packet: Packet) -> int:
    return packet.address - packet.held


@kernel
def copy_packet(packet: Packet) -> Packet:
    """The same bytes, with no header vector, and belonging to no flow."""
    copy = new_packet(packet.pool, packet.length, packet.held)
    move_bytes(first_byte(copy), first_byte(packet), packet.held)
    copy.switch_hops = packet.switch_hops
    return copy


@kernel
def truncate(packet: Packet, length: int) -> None:
    if length < packet.held:
        move_bytes(packet.address - length, first_byte(packet), length)
        packet.held = length
    packet.length = min(packet.length, length)


@kernel
def warm(packet: Packet) -> None:
    """Start loading a packet's record and headers, which another node wrote long ago."""
    prefetch(packet.address)
    prefetch(packet.address - CACHE_LINE_BYTES)
    prefetch(packet.address - 2 * CACHE_LINE_BYTES)


@kernel
def new_phv(pipeline: Pipeline) -> Phv:
    phv = Phv(take(pipeline.phvs))
    phv.pipeline = pipeline
    pipeline.phvs_in_use += 1
    return phv


@kernel
def free_phv(phv: Phv) -> None:
    phv.pipeline.phvs_in_use -= 1
    give_back(phv.pipeline.phvs, phv.address)


@kernel
def free_packet(packet: Packet) -> None:
    if packet.phv:
        free_phv(packet.phv)
    give_back(packet.pool, packet.address)
