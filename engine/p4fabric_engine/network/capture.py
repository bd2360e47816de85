"""What a port sends, as a pcap file with times in nanoseconds.

Where a packet's payload is not stored, the file has its headers and its true length, as a
capture with a short snap length would.
"""

import struct
from pathlib import Path

from p4fabric_engine.native.kernels import cold_kernel
from p4fabric_engine.native.log import Log, append, drain, new_log
from p4fabric_engine.native.machine import move_bytes, write32
from p4fabric_engine.native.records import Record
from p4fabric_engine.packet import Packet, first_byte

_NANOSECOND_MAGIC, _VERSION, _SNAP_BYTES, _ETHERNET = 0xA1B23C4D, (2, 4), 65535, 1
_FILE_HEADER = struct.pack(">IHHiIII", _NANOSECOND_MAGIC, *_VERSION, 0, 0, _SNAP_BYTES, _ETHERNET)
_RECORD_HEADER_BYTES = 16


class Tap(Record):
    log: Log
    offset_ns: int  # from the network's clock to the file's


@cold_kernel
def capture(tap: Tap, packet: Packet, time_ps: int) -> None:
    record = append(tap.log, _RECORD_HEADER_BYTES + packet.held)
    seconds, nanoseconds = divmod(time_ps // 1000 + tap.offset_ns, 10**9)
    write32(record, seconds)
    write32(record + 4, nanoseconds)
    write32(record + 8, packet.held)
    write32(record + 12, packet.length)
    move_bytes(record + _RECORD_HEADER_BYTES, first_byte(packet), packet.held)


class CaptureFile:
    """It is open only while it is written, so there may be more than the limit on open files."""

    def __init__(self, path: Path, offset_ns: int) -> None:
        self._path, self._log = path, new_log()
        self.tap = Tap.allocate(log=self._log, offset_ns=offset_ns)
        path.write_bytes(_FILE_HEADER)

    def flush(self) -> None:
        if self._log.used:
            with self._path.open("ab") as file:
                file.write(drain(self._log))
