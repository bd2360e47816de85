"""A Linux interface, as a port that a link can lead to."""

import ctypes
import fcntl
import mmap
import os
import socket
import struct
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np

from p4fabric_engine.live import linux
from p4fabric_engine.live.packet_io import PacketSocket
from p4fabric_engine.native.layout import U8
from p4fabric_engine.native.records import Array
from p4fabric_engine.network.agenda import REAL_TIME_COARSENESS, new_agenda
from p4fabric_engine.network.link import PS_PER_S
from p4fabric_engine.network.network import HEADROOM_BYTES
from p4fabric_engine.packet import new_packet_pool
from p4fabric_engine.switch.switch import MAX_PACKET_BYTES

# Before a frame's payload: the ring's own header, Ethernet's, and VLAN tags.
_FRAME_OVERHEAD_BYTES = 128
_RING_BLOCK_BYTES = 1 << 16
_SEND_BUFFER_BYTES = 1 << 24
_LIBC = ctypes.CDLL(None, use_errno=True)
_ZEROS: Array[int] = Array.allocate(U8, 1 << 16)


@dataclass(frozen=True)
class InterfaceCounts:
    """Frames so far. Those that the emulation lost are no loss of the emulated network's."""

    received: int
    sent: int
    overflowed: int  # lost: the ring was full, as the engine did not keep up
    oversized: int  # lost: longer than the MTU, as with segmentation offload
    refused: int  # lost: the kernel would not send them, being past the MTU or the link down
    unchecksummed: int  # received with checksum offload on, so their receiver will drop them
    late: int  # sent more than `late_after_ps` after their time
    max_lag_ps: int


def take_overflows(packet_socket: socket.socket) -> int:
    """The frames for which it had no room, since this was last asked."""
    statistics = packet_socket.getsockopt(linux.SOL_PACKET, linux.PACKET_STATISTICS, 8)
    return int(struct.unpack("II", statistics)[1])


class Interface:
    """It is opened in the calling thread's network namespace, at the MTU that it has then.

    Frames that come in faster than the link from `port` takes them wait for up to `max_wait_ps`,
    and are then dropped as by a full queue. Frames that others send out of it are not seen.
    Give `echo_rate_bps` if all that comes in was sent by this same network, at that rate at most.
    """

    def __init__(
        self,
        name: str,
        *,
        ring_frames: int = 1024,
        max_wait_ps: int = PS_PER_S // 20,
        late_after_ps: int = PS_PER_S // 1000,
        echo_rate_bps: float | None = None,
    ) -> None:
        self.name = name
        self._overflowed = 0
        self.record = PacketSocket.allocate(
            max_wait_ps=max_wait_ps, late_after_ps=late_after_ps, zeros=_ZEROS
        )
        if echo_rate_bps:
            self.record.is_echo = True
            self.record.echo_ps_per_byte = 8 * PS_PER_S / echo_rate_bps
        new_agenda(self.record.agenda, sources=1)
        self.record.agenda.coarseness = REAL_TIME_COARSENESS
        self.port = self.record.port
        self.port.agenda = self.record.agenda
        self._ring: mmap.mmap | None = None
        with ExitStack() as opened:
            # With protocol 0 it receives nothing until it is bound to one interface.
            self._socket = opened.enter_context(socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0))
            index = socket.if_nametoindex(name)
            self._size_ring(ring_frames)
            self._set(linux.PACKET_VERSION, "i", linux.TPACKET_V2)
            self._set(linux.PACKET_IGNORE_OUTGOING, "i", 1)
            self._set(linux.PACKET_ADD_MEMBERSHIP, "iHH8x", index, linux.PACKET_MR_PROMISC, 0)
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)
            opened.pop_all()
        self.record.descriptor = self._socket.fileno()

    def _set(self, option: int, layout: str, *values: int) -> None:
        """Python's own `setsockopt` would keep the GIL while the kernel waits."""
        value = struct.pack(layout, *values)
        if _LIBC.setsockopt(self._socket.fileno(), linux.SOL_PACKET, option, value, len(value)):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))

    def _size_ring(self, frames: int) -> None:
        request = struct.pack("16s24x", self.name.encode())
        [mtu] = struct.unpack("16xi20x", fcntl.ioctl(self._socket, linux.SIOCGIFMTU, request))
        frame_bytes = min(1 << (mtu + _FRAME_OVERHEAD_BYTES).bit_length(), MAX_PACKET_BYTES)
        blocks = -(-frames * frame_bytes // _RING_BLOCK_BYTES)
        self.record.frame_bytes = frame_bytes
        self.record.frame_count = blocks * _RING_BLOCK_BYTES // frame_bytes
        self._packets = self.record.packets = new_packet_pool(frame_bytes + HEADROOM_BYTES)

    def listen(self) -> None:
        """Start to take in frames. Like `close`, this waits milliseconds on the kernel."""
        frame_bytes, frames = self.record.frame_bytes, self.record.frame_count
        blocks = frames * frame_bytes // _RING_BLOCK_BYTES
        self._set(linux.PACKET_RX_RING, "IIII", _RING_BLOCK_BYTES, blocks, frame_bytes, frames)
        self._ring = mmap.mmap(self._socket.fileno(), frames * frame_bytes)
        self.record.ring = np.frombuffer(self._ring, np.uint8).ctypes.data
        self._socket.bind((self.name, linux.ETH_P_ALL))

    def counts(self) -> InterfaceCounts:
        if self._ring:
            self._overflowed += take_overflows(self._socket)
        record = self.record
        return InterfaceCounts(
            received=record.received,
            sent=record.sent,
            overflowed=self._overflowed,
            oversized=record.oversized,
            refused=record.refused,
            unchecksummed=record.unchecksummed,
            late=record.late,
            max_lag_ps=record.max_lag_ps,
        )

    def close(self) -> None:
        self.counts()
        if self._ring:
            self._ring.close()
            self._ring = None
        self._socket.close()
