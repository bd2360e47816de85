"""Turns HPCC's stamps into what each hop did since the flow's last packet.

Two bytes give the number of stamps and the path's id. The stamps follow, the last hop's first.
"""

from typing import Annotated

from p4fabric_engine.hosts.congestion_control import Ack
from p4fabric_engine.hosts.frames import MAX_HOPS, unwrap
from p4fabric_engine.native.kernels import kernel
from p4fabric_engine.native.layout import Inline
from p4fabric_engine.native.machine import read16, read64
from p4fabric_engine.native.records import Array, Record

TELEMETRY_BYTES = 2
STAMP_BYTES = 8
SPEED_CLASSES = 16
_TIME_MASK = 0xFFFFFF
_SENT_MASK = 0xFFFFF
_SENT_UNIT_BYTES = 128
_SENT_WRAP_BYTES = (_SENT_MASK + 1) * _SENT_UNIT_BYTES


class StampUnits(Record):
    tick_ps: float
    queue_unit_bytes: int
    ps_per_byte: Annotated[Array[float], Inline(SPEED_CLASSES)]  # by speed class


class LastStamps(Record):
    path: int  # its id and its length
    received_ps: int
    stamps: Annotated[Array[int], Inline(MAX_HOPS)]  # L


@kernel
def telemetry_bytes(telemetry: int) -> int:
    return TELEMETRY_BYTES + (read16(telemetry) >> 12) * STAMP_BYTES


@kernel
def _unpack(stamp: int) -> tuple[int, int, int, int]:
    """Speed class, time, bytes sent and queue length."""
    return stamp >> 60 & 0xF, stamp >> 36 & _TIME_MASK, stamp >> 16 & _SENT_MASK, stamp & 0xFFFF


@kernel
def compare_stamps(
    units: StampUnits, last: LastStamps, telemetry: int, now_ps: int, ack: Ack
) -> None:
    """Fill in the hops of `ack`. Stamps from another path are only kept for the next time."""
    path = read16(telemetry)
    ticks_between_acks = int((now_ps - last.received_ps) / units.tick_ps)
    ack.hop_count = 0
    for index in range(path >> 12):
        stamp = read64(telemetry + TELEMETRY_BYTES + index * STAMP_BYTES)
        speed, time, sent, queue = _unpack(stamp)
        _, last_time, last_sent, last_queue = _unpack(last.stamps[index])
        last.stamps[index] = stamp
        if path != last.path:
            continue
        # The host's own clock tells how often the switch's has wrapped.
        ticks = time - last_time & _TIME_MASK
        ticks = max(ticks, unwrap(ticks, ticks_between_acks, _TIME_MASK))
        hop = ack.hops.each[ack.hop_count]
        ack.hop_count += 1
        hop.elapsed_ps = max(1, ticks) * units.tick_ps
        hop.ps_per_byte = units.ps_per_byte[speed]
        hop.queue_bytes = queue * units.queue_unit_bytes
        hop.last_queue_bytes = last_queue * units.queue_unit_bytes
        hop.sent_bytes = (sent - last_sent & _SENT_MASK) * _SENT_UNIT_BYTES
        if hop.elapsed_ps > _SENT_WRAP_BYTES * hop.ps_per_byte and min(queue, last_queue) > 0:
            # The count may have wrapped, and a port with a queue is taken to have been busy.
            hop.sent_bytes = hop.elapsed_ps / hop.ps_per_byte
    last.path, last.received_ps = path, now_ps
