"""A packet generator: one UDP datagram in a 64-byte frame, many times to a system call."""

import ctypes
import os
import socket
import struct

from p4fabric.topology import Host
from p4fabric_engine.live import linux
from p4fabric_engine.native.layout import U8
from p4fabric_engine.native.records import Array
from p4fabric_lab.errors import RunError
from p4fabric_lab.targets.emulation.fabrics.testbed import GATEWAY_MAC

_BATCH = 256
_DISCARD_PORT = 9
_DATAGRAM_BYTES = 46
_PACKET_QDISC_BYPASS = 20
_LIBC = ctypes.CDLL(None, use_errno=True)


def smallest_frame(source: Host, destination: Host) -> bytes:
    """Without the 4 bytes of its check sequence."""

    def header(checksum: int) -> bytes:
        start = struct.pack("!BxH4xBBH", 0x45, _DATAGRAM_BYTES, 64, socket.IPPROTO_UDP, checksum)
        return start + source.ip.packed + destination.ip.packed

    ip = header(-int.from_bytes(header(0)) % 0xFFFF)
    udp = struct.pack("!HHH2x", _DISCARD_PORT, _DISCARD_PORT, _DATAGRAM_BYTES - len(ip))
    ethernet = bytes.fromhex(GATEWAY_MAC.replace(":", "")) + source.mac.to_bytes(6) + b"\x08\x00"
    return ethernet + (ip + udp).ljust(_DATAGRAM_BYTES, b"\0")


class FrameSource:
    """It is opened in the calling thread's network namespace."""

    def __init__(self, interface: str, source: Host, destination: Host) -> None:
        frame = smallest_frame(source, destination)
        self._frame = Array.allocate(U8, len(frame))
        self._frame.values[:] = list(frame)
        self._span = linux.Span.allocate(start=self._frame.address, length=len(frame))
        self._messages = Array.allocate(linux.Message, _BATCH)
        self._messages.values["spans"], self._messages.values["span_count"] = self._span.address, 1
        self._socket = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
        self._socket.setsockopt(linux.SOL_PACKET, _PACKET_QDISC_BYPASS, 1)
        self._socket.bind((interface, 0))

    def send(self, count: int) -> None:
        messages = ctypes.c_void_p(self._messages.address)
        while count:
            if (sent := _LIBC.sendmmsg(self._socket.fileno(), messages, min(count, _BATCH), 0)) < 0:
                raise RunError(f"cannot send frames: {os.strerror(ctypes.get_errno())}")
            count -= sent

    def close(self) -> None:
        self._socket.close()
