"""What all nodes share: packet memory, and the logs through which Python hears from them."""

from enum import IntEnum

from p4fabric_engine.native.kernels import cold_kernel
from p4fabric_engine.native.layout import I32, U8, U16, U32
from p4fabric_engine.native.log import Log, append
from p4fabric_engine.native.machine import move_bytes
from p4fabric_engine.native.pool import Pool
from p4fabric_engine.native.records import Record
from p4fabric_engine.network.capture import record_frame
from p4fabric_engine.packet import NO_FLOW, Packet, free_packet


class DropReason(IntEnum):
    INGRESS = 0  # the program dropped it, or sent it to a port that does not exist
    QUEUE = 1
    EGRESS = 2
    LINK_NOISE = 3
    LINK_DOWN = 4
    MISDELIVERED = 5  # it reached a host that it was not for


class Drop(Record):
    time_ps: int
    flow: I32
    port: I32  # the last that it was sent to
    ip_id: U16
    is_ack: bool
    switch_hops: U8
    reason: U8


class Output(Record):
    """A packet or a digest that left the network. Its `held` bytes follow."""

    time_ps: int
    switch: I32
    port: I32
    digest_list: I32  # 0 for a packet
    length: U32
    held: int


class World(Record):
    header_packets: Pool  # of hosts, which store no payload
    whole_packets: Pool
    drops: Log
    lost_frames: Log  # null unless they are wanted
    outputs: Log
    output_latency_ps: int
    stop_ps: int
    switch_hops: int


_DROP_BYTES = Drop.size()
_OUTPUT_BYTES = Output.size()


@cold_kernel
def drop(world: World, packet: Packet, now_ps: int, reason: int) -> None:
    if world.lost_frames:
        record_frame(world.lost_frames, packet, now_ps).reason = reason
    elif packet.flow != NO_FLOW:
        record = Drop(append(world.drops, _DROP_BYTES))
        record.time_ps = now_ps
        record.flow = packet.flow
        record.port = packet.last_port
        record.ip_id = packet.ip_id
        record.is_ack = packet.is_ack
        record.switch_hops = packet.switch_hops
        record.reason = reason
    free_packet(packet)


@cold_kernel
def output(world: World, now_ps: int, switch: int, start: int, held: int) -> Output:
    """Hand Python some bytes, and have the event loop stop in time for their arrival."""
    # Whole words keep the next record aligned.
    record = Output(append(world.outputs, _OUTPUT_BYTES + (held + 7) // 8 * 8))
    record.time_ps = now_ps
    record.switch = switch
    record.port = record.digest_list = 0
    record.length = record.held = held
    move_bytes(record.address + _OUTPUT_BYTES, start, held)
    world.stop_ps = min(world.stop_ps, now_ps + world.output_latency_ps)
    return record
