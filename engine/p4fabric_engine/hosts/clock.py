"""A NIC as a leaf of Sundial's tree. It speaks the messages of p4src/sundial/.

With one link it has no backup parent, and cannot tell whose clock broke. So it gives no bound from
an invalid message until the next valid one.
"""

from typing import Annotated

from p4fabric_engine.native.kernels import cold_kernel, kernel
from p4fabric_engine.native.layout import Inline
from p4fabric_engine.native.machine import read16, read32, read64, write32, write64, zero_bytes
from p4fabric_engine.native.records import Record
from p4fabric_engine.native.watch import Watch, note_change
from p4fabric_engine.network.link import Port, transmit
from p4fabric_engine.network.oscillator import Oscillator, timestamp
from p4fabric_engine.network.world import World
from p4fabric_engine.packet import Packet, first_byte, new_packet

_FRAME_BYTES = 60
_ETHERTYPE = 0x88B6
_SYNC, _DELAY_REQUEST, _DELAY_REPLY = 16, 17, 18
# Offsets in a frame.
_TYPE, _OP, _TIME, _BASE, _ROOT, _CHECK = 12, 14, 26, 34, 38, 42
_TIME_MASK = 2**48 - 1
_MESSAGES_PER_MEASUREMENT = 10
_CRC32_POLYNOMIAL = 0xEDB88320


class LeafState(Record):
    offset: int
    synced_at: int
    base: int  # negative while it has no bound
    root: int


class NicClock(Record):
    """Times are in ticks."""

    state: Annotated[LeafState, Inline()]
    watch: Annotated[Watch, Inline()]
    oscillator: Oscillator
    tick_ps: int
    max_drift: float
    delay: int
    messages: int


@cold_kernel
def receive_clock_message(
    world: World, clock: NicClock, port: Port, packet: Packet, now_ps: int
) -> bool:
    """Whether the packet was one."""
    frame = first_byte(packet)
    if packet.held < _FRAME_BYTES or read16(frame + _TYPE) != _ETHERTYPE:
        return False
    if read32(frame + _CHECK) != _check_of(frame):
        return True
    op, arrival = read16(frame + _OP) >> 8, timestamp(clock.oscillator, now_ps, clock.tick_ps)
    time = read64(frame + _TIME) >> 16 & _TIME_MASK
    if op == _DELAY_REPLY:
        clock.delay = (arrival - time & _TIME_MASK) // 2
    elif op == _SYNC:
        if clock.delay:
            _synchronize(clock, frame, time + clock.delay - arrival & _TIME_MASK, arrival)
            note_change(clock.watch, now_ps)
        if not clock.delay or clock.messages % _MESSAGES_PER_MEASUREMENT == 0:
            _request_delay(world, clock, port, max(now_ps, port.busy_until_ps))
        clock.messages += 1
    return True


@kernel
def _synchronize(clock: NicClock, frame: int, offset: int, arrival: int) -> None:
    state, base, root = clock.state, read32(frame + _BASE), read32(frame + _ROOT)
    step = offset - state.offset & _TIME_MASK
    drift = int((arrival - state.synced_at) * clock.max_drift + 0.5)
    tolerance = max(abs(state.base), base) + drift
    agrees = state.root != 0 and min(step, _TIME_MASK + 1 - step) <= tolerance
    if agrees or root != state.root:
        state.offset, state.synced_at, state.base, state.root = offset, arrival, base, root
    if not agrees:
        state.base = -abs(state.base)


@kernel
def _request_delay(world: World, clock: NicClock, port: Port, start_ps: int) -> None:
    """It follows the packet that is on the wire."""
    packet = new_packet(world.whole_packets, _FRAME_BYTES, _FRAME_BYTES)
    frame = first_byte(packet)
    zero_bytes(frame, _FRAME_BYTES)
    write32(frame + _TYPE, _ETHERTYPE << 16 | _DELAY_REQUEST << 8)
    write64(frame + _TIME, timestamp(clock.oscillator, start_ps, clock.tick_ps) << 16)
    write32(frame + _CHECK, _check_of(frame))
    transmit(world, port, packet, start_ps)


@cold_kernel
def _check_of(frame: int) -> int:
    """The CRC-32 of the op, as a word, and of the message."""
    crc = _crc32_step(0xFFFFFFFF, read16(frame + _OP) >> 8)
    for offset in range(_TIME, _CHECK, 4):
        crc = _crc32_step(crc, read32(frame + offset))
    return crc ^ 0xFFFFFFFF


@kernel
def _crc32_step(crc: int, word: int) -> int:
    for shift in range(24, -8, -8):
        crc ^= word >> shift & 0xFF
        for _ in range(8):
            crc = crc >> 1 ^ _CRC32_POLYNOMIAL & -(crc & 1)
    return crc
