"""The reordering buffer as a node, between a host's link and its TCP, the engine's or Linux's.

It knows a packet by its bytes alone, changes none, and adds no delay to what it does not hold.
"""

from typing import Annotated

from p4fabric_engine.hosts.frames import IP_OFFSET, TCP_PROTOCOL, unwrap
from p4fabric_engine.native.kernels import EntryPoint, kernel
from p4fabric_engine.native.layout import Inline
from p4fabric_engine.native.machine import read8, read16, read32, read64
from p4fabric_engine.native.pool import new_pool
from p4fabric_engine.native.records import NULL, Array, Record
from p4fabric_engine.network.agenda import NEVER_PS, Agenda, first_event, new_agenda, schedule
from p4fabric_engine.network.link import Port, expect, take_arrival
from p4fabric_engine.network.world import World
from p4fabric_engine.packet import Packet, first_byte
from p4fabric_engine.reordering.flushing import Receiver, flush
from p4fabric_engine.reordering.segments import Segment, Stream, merge

_ARRIVAL_SOURCE, _TIMER_SOURCE = 0, 1
_SET_BITS, _WAYS = 10, 4
_GOLDEN_RATIO = 0x61C8_8646_80B5_83EB
# The source MAC, as p4src/presto.p4 writes it.
_MARK_OFFSET, _FLOWCELL_OFFSET, _FLOWCELL_MARK = 6, 7, 0x16
_IPV4, _LEAST_HEADER_BYTES = 0x0800, 20
_FRAGMENT_BITS = 0x3FFF
_FIN, _SYN = 0x01, 0x02
_WORD = 0xFFFF_FFFF


class Offload(Record):
    agenda: Annotated[Agenda, Inline()]
    port: Annotated[Port, Inline()]
    receiver: Annotated[Receiver, Inline()]
    streams: Array[Stream]
    listed: Stream
    timer_ps: int  # no later than any stream's time-out
    forget_after_ps: int


class ReorderBuffer:
    """A gap between flowcells is waited on for `least_wait_ps` at least, and the longest at most.

    Give it to a network, and `intercept` the link to its host once that is connected.
    """

    def __init__(self, least_wait_ps: int, longest_wait_ps: int, *, holds: bool = True) -> None:
        self.offload = Offload.allocate(
            streams=Array.allocate(Stream, _WAYS << _SET_BITS),
            timer_ps=NEVER_PS,
            forget_after_ps=2 * longest_wait_ps,
        )
        new_agenda(self.offload.agenda, sources=2)
        self.offload.port.agenda = self.offload.agenda
        self.receiver = self.offload.receiver
        self.receiver.segments = new_pool(Segment.size())
        self.receiver.least_wait_ps = least_wait_ps
        self.receiver.longest_wait_ps = longest_wait_ps if holds else 0

    def intercept(self, sender: Port) -> None:
        """What that port sends now comes here first."""
        self.receiver.onward, self.offload.port.id = sender.peer, sender.peer.id
        sender.peer = self.offload.port


@EntryPoint
def run_buffer(world: World, offload: Offload, until_ps: int) -> None:
    """Handle every event before `until_ps`."""
    while True:
        now_ps, source = first_event(offload.agenda)
        if now_ps >= until_ps:
            return
        if source == _TIMER_SOURCE:
            _flush_all(offload, now_ps)
            continue
        packet = take_arrival(offload.port)
        if not _receive(offload, packet, now_ps):
            expect(offload.receiver.onward, packet, now_ps)


@kernel
def _flush_all(offload: Offload, now_ps: int) -> None:
    stream, offload.listed, offload.timer_ps = offload.listed, Stream(NULL), NEVER_PS
    schedule(offload.agenda, _TIMER_SOURCE, NEVER_PS)
    while stream:
        following, stream.is_listed = stream.next_listed, False
        _flush(offload, stream, now_ps)
        stream = following


@kernel
def _flush(offload: Offload, stream: Stream, now_ps: int) -> None:
    again_ps = flush(offload.receiver, stream, now_ps)
    if stream.segments and not stream.is_listed:
        stream.next_listed, offload.listed, stream.is_listed = offload.listed, stream, True
    if again_ps < offload.timer_ps:
        offload.timer_ps = again_ps
        schedule(offload.agenda, _TIMER_SOURCE, again_ps)


@kernel
def _tcp_header(packet: Packet) -> int:
    """Its address, or 0 unless the packet is a whole TCP segment with a flowcell's number."""
    frame = first_byte(packet)
    if packet.held < IP_OFFSET + 2 * _LEAST_HEADER_BYTES:
        return 0
    header = frame + IP_OFFSET
    if read8(frame + _MARK_OFFSET) != _FLOWCELL_MARK or read16(header - 2) != _IPV4:
        return 0
    if read8(header + 9) != TCP_PROTOCOL or read16(header + 6) & _FRAGMENT_BITS:
        return 0
    tcp = header + 4 * (read8(header) & 0xF)
    return tcp if tcp + _LEAST_HEADER_BYTES <= frame + packet.held else 0


@kernel
def _stream_of(offload: Offload, addresses: int, ports: int) -> Stream:
    """A new flow takes the place of the longest idle one in its set that holds nothing."""
    mixed = (addresses * _GOLDEN_RATIO + ports) * _GOLDEN_RATIO
    first = (mixed >> 64 - _SET_BITS & (1 << _SET_BITS) - 1) * _WAYS
    idlest = Stream(NULL)
    for index in range(first, first + _WAYS):
        stream = offload.streams[index]
        if stream.addresses == addresses and stream.ports == ports:
            return stream
        if not stream.segments and (not idlest or stream.seen_ps < idlest.seen_ps):
            idlest = stream
    if idlest:
        idlest.addresses, idlest.ports, idlest.is_known = addresses, ports, False
    return idlest


@kernel
def _is_afresh(offload: Offload, stream: Stream, flowcell: int, is_syn: bool, now_ps: int) -> bool:
    """A flowcell too old to be a straggler comes from a switch that has begun counting again."""
    is_behind = unwrap(flowcell, stream.last_flowcell, _WORD) < stream.last_flowcell
    has_restarted = is_behind and now_ps - stream.advanced_ps > offload.forget_after_ps
    return not stream.segments and (is_syn or has_restarted or not stream.is_known)


@kernel
def _receive(offload: Offload, packet: Packet, now_ps: int) -> bool:
    """Whether it took the packet. One that takes no sequence number has no order to keep."""
    tcp = _tcp_header(packet)
    if not tcp:
        return False
    frame, flags = first_byte(packet), read8(tcp + 13)
    header = frame + IP_OFFSET
    length = header + read16(header + 2) - tcp - 4 * (read8(tcp + 12) >> 4)
    length += (flags & _SYN != 0) + (flags & _FIN != 0)
    if length <= 0:
        return False
    offload.receiver.packets += 1
    stream = _stream_of(offload, read64(header + 12), read32(tcp))
    if not stream:
        offload.receiver.untracked_packets += 1
        return False
    flowcell, start = read32(frame + _FLOWCELL_OFFSET), read32(tcp + 4)
    if _is_afresh(offload, stream, flowcell, flags & _SYN != 0, now_ps):
        stream.last_flowcell = stream.newest_flowcell = flowcell
        stream.expected, stream.is_known = start, True
        stream.abandoned_ps = stream.mean_wait_ps = 0
    flowcell = unwrap(flowcell, stream.last_flowcell, _WORD)
    start = unwrap(start, stream.expected, _WORD)
    offload.receiver.reordered_packets += flowcell < stream.newest_flowcell
    stream.newest_flowcell, stream.seen_ps = max(flowcell, stream.newest_flowcell), now_ps
    merge(offload.receiver.segments, stream, packet, flowcell, start, start + length, now_ps)
    _flush(offload, stream, now_ps)
    return True
