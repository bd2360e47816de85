"""What a port sends: as a pcap file with times in nanoseconds, or as records for NumPy.

Where a packet's payload is not stored, the file has its headers and its true length, as a
capture with a short snap length would.
"""

import struct
from pathlib import Path
from typing import Annotated

from p4fabric_engine.native.kernels import cold_kernel
from p4fabric_engine.native.layout import I32, U8, U32, Inline
from p4fabric_engine.native.log import Log, append, drain, new_log
from p4fabric_engine.native.machine import move_bytes, write32, zero_bytes
from p4fabric_engine.native.records import Array, Record
from p4fabric_engine.packet import Packet, first_byte

_NANOSECOND_MAGIC, _VERSION, _SNAP_BYTES, _ETHERNET = 0xA1B23C4D, (2, 4), 65535, 1
_FILE_HEADER = struct.pack(">IHHiIII", _NANOSECOND_MAGIC, *_VERSION, 0, 0, _SNAP_BYTES, _ETHERNET)
_RECORD_HEADER_BYTES = 16
FRAME_START_BYTES = 316  # as far as the ports, even behind a long stack of telemetry


class FrameRecord(Record):
    """In real time, only a packet's bytes can say whose it is."""

    time_ps: int
    port: I32  # the last that it was sent to
    reason: U8  # if it was dropped
    length: U32
    start: Annotated[Array[U8], Inline(FRAME_START_BYTES)]  # padded with zeros


class Tap(Record):
    """Either log may be null."""

    frames: Log
    pcap: Log
    offset_ns: int  # from the network's clock to the file's


_FRAME_RECORD_BYTES = FrameRecord.size()


@cold_kernel
def record_frame(log: Log, packet: Packet, time_ps: int) -> FrameRecord:
    record = FrameRecord(append(log, _FRAME_RECORD_BYTES))
    zero_bytes(record.address, _FRAME_RECORD_BYTES)
    record.time_ps = time_ps
    record.port = packet.last_port
    record.length = packet.length
    move_bytes(record.start.address, first_byte(packet), min(packet.held, FRAME_START_BYTES))
    return record


@cold_kernel
def capture(tap: Tap, packet: Packet, time_ps: int) -> None:
    if tap.frames:
        record_frame(tap.frames, packet, time_ps)
    if not tap.pcap:
        return
    record = append(tap.pcap, _RECORD_HEADER_BYTES + packet.held)
    seconds, nanoseconds = divmod(time_ps // 1000 + tap.offset_ns, 10**9)
    write32(record, seconds)
    write32(record + 4, nanoseconds)
    write32(record + 8, packet.held)
    write32(record + 12, packet.length)
    move_bytes(record + _RECORD_HEADER_BYTES, first_byte(packet), packet.held)


class CaptureFile:
    """It is open only while it is written, so there may be more than the limit on open files."""

    def __init__(self, tap: Tap, path: Path, offset_ns: int) -> None:
        self._path, self._log = path, new_log()
        path.write_bytes(_FILE_HEADER)
        tap.pcap, tap.offset_ns = self._log, offset_ns

    def flush(self) -> None:
        if self._log.used:
            with self._path.open("ab") as file:
                file.write(drain(self._log))
