"""The frames of priority flow control (IEEE 802.1Qbb), for two priorities.

A real pause runs out, and its sender renews it for as long as it is needed. Here it lasts until it
is lifted, and so its frames are never lost. They follow the packet that is on the wire, and take
no time of their own there.
"""

from p4fabric_engine.native.kernels import kernel
from p4fabric_engine.native.machine import read16, read32, write16, write32, write64, zero_bytes
from p4fabric_engine.network.link import Port, expect
from p4fabric_engine.network.world import World
from p4fabric_engine.packet import Packet, first_byte, new_packet

PRIORITIES = 2
LOW, HIGH = range(PRIORITIES)

_FRAME_BYTES = 60
_DESTINATION = 0x01_80_C2_00_00_01
_TYPE_AND_OPCODE = 0x8808_0101
_LONGEST_QUANTA = 0xFFFF


@kernel
def send_pause_frame(world: World, port: Port, priority: int, stop: bool, now_ps: int) -> int:
    """Returns when it will arrive."""
    packet = new_packet(world.whole_packets, _FRAME_BYTES, _FRAME_BYTES)
    frame = first_byte(packet)
    zero_bytes(frame, _FRAME_BYTES)
    write64(frame, _DESTINATION << 16)
    write32(frame + 12, _TYPE_AND_OPCODE)
    write16(frame + 16, 1 << priority)
    write16(frame + 18 + 2 * priority, _LONGEST_QUANTA * stop)
    arrival_ps = max(now_ps, port.busy_until_ps) + port.delay_ps
    expect(port.peer, packet, arrival_ps)
    return arrival_ps


@kernel
def is_pause_frame(packet: Packet) -> bool:
    return packet.held >= _FRAME_BYTES and read32(first_byte(packet) + 12) == _TYPE_AND_OPCODE


@kernel
def priority_of(packet: Packet) -> int:
    return read16(first_byte(packet) + 16) >> HIGH & 1


@kernel
def says_stop(packet: Packet) -> bool:
    return read16(first_byte(packet) + 18 + 2 * priority_of(packet)) != 0
