"""A reliable flow as a TCP connection (RFC 9293), with SACK (RFC 2018) and window scaling.

Both ends take the flow's number as their first sequence number, which is how a segment finds its
flow. The first data segment ends the handshake, and the last carries FIN. An ACK has one SACK
block at most, and echoes the ECN mark of its own segment, as DCTCP asks.

PSH marks the second of a pair of segments. An ACK with no SACK block then tells how far apart the
two arrived, in an experimental option (RFC 4727).
"""

from p4fabric_engine.hosts import frames, receiving, recovery, sending
from p4fabric_engine.hosts.datagrams import new_datagram
from p4fabric_engine.hosts.frames import ECN_CAPABLE, PORTS_OFFSET, TCP_PORT, TCP_PROTOCOL, unwrap
from p4fabric_engine.hosts.records import (
    HANDSHAKE,
    Flow,
    Nic,
    SharedByHosts,
    flow_numbered,
    payload_of,
)
from p4fabric_engine.native.kernels import cold_kernel, kernel
from p4fabric_engine.native.machine import (
    leading_zeros,
    read8,
    read16,
    read32,
    read64,
    write16,
    write32,
)
from p4fabric_engine.native.pool import Pool
from p4fabric_engine.native.records import NULL
from p4fabric_engine.packet import Packet, first_byte

_SEQUENCE_OFFSET, _ACK_OFFSET, _FLAGS_OFFSET, _OPTIONS_OFFSET = 38, 42, 47, 54
_OPTION_BYTES = 12  # of a segment that has any
_FIN, _SYN, _RST, _PSH, _ACK, _ECE, _CWR = 0x01, 0x02, 0x04, 0x08, 0x10, 0x40, 0x80
_SEQUENCE_MASK = 0xFFFFFFFF
WINDOW_OFFSET, _FULL_WINDOW = 48, 0xFFFF
MAX_WINDOW_BYTES = _FULL_WINDOW << 14
# Options, padded to words with no-operations.
_SEGMENT_SIZE, _SACK_PERMITTED = 0x0204_0000, 0x0101_0402
_SCALING, _ONE_SACK_BLOCK = 0x0103_0300, 0x0101_050A
_PAIR_GAP = 0x0101_FD0A  # and 64 bits of picoseconds


@kernel
def _window_scale(shared: SharedByHosts) -> int:
    """The least that can state a receiver's buffer, as in Linux. All hosts have the same."""
    return 64 - leading_zeros((shared.span_packets * shared.payload_bytes - 1) // _FULL_WINDOW)


@kernel
def _sequence(shared: SharedByHosts, flow: Flow, packet: int) -> int:
    """Where a packet begins. SYN and FIN each take a number."""
    offset = packet * shared.payload_bytes
    return flow.number + 1 + (offset if offset < flow.size_bytes else flow.size_bytes + 1)


@kernel
def _packet_at(shared: SharedByHosts, flow: Flow, address: int, near: int) -> int:
    offset = unwrap(read32(address) - flow.number - 1, near * shared.payload_bytes, _SEQUENCE_MASK)
    return -(-min(offset, flow.size_bytes) // shared.payload_bytes)


@kernel
def segment_number(shared: SharedByHosts, flow: Flow, packet: Packet) -> int:
    """Of data that is on its way to the destination."""
    return _packet_at(shared, flow, first_byte(packet) + _SEQUENCE_OFFSET, flow.expected_packet)


@cold_kernel
def _segment(
    pool: Pool,
    nic: Nic,
    flow: Flow,
    is_ack: bool,
    flags: int,
    number: int,
    payload_bytes: int,
    gap_ps: int,
) -> Packet:
    """`number` is the sequence number of data, or what an ACK acknowledges."""
    shared = nic.shared
    has_block = is_ack and flow.block_first < flow.block_end
    held = _OPTIONS_OFFSET + (_OPTION_BYTES if flags & _SYN or has_block or gap_ps else 0)
    service = shared.ack_service if is_ack else shared.data_service if payload_bytes else 0
    packet = new_datagram(pool, nic, flow, is_ack, service, held + payload_bytes, held)
    frame = first_byte(packet)
    if is_ack:
        ports, sequence = TCP_PORT << 16 | flow.src_port, flow.number + (flags & _SYN == 0)
        acknowledged = number
    else:
        ports, sequence = flow.src_port << 16 | flow.dst_port, number
        acknowledged = flow.number + 1 if flags & _ACK else 0
    scale = _window_scale(shared)
    window = -(-shared.span_packets * shared.payload_bytes >> scale)
    write32(frame + PORTS_OFFSET, ports)
    write32(frame + _SEQUENCE_OFFSET, sequence)
    write32(frame + _ACK_OFFSET, acknowledged)
    write16(frame + _FLAGS_OFFSET - 1, (held - PORTS_OFFSET) // 4 << 12 | flags)
    write16(frame + WINDOW_OFFSET, _FULL_WINDOW if flags & _SYN else window)
    if flags & _SYN:
        segment_size = _SEGMENT_SIZE | shared.payload_bytes
        _write_options(frame, segment_size, _SACK_PERMITTED, _SCALING | scale)
    elif has_block:
        left = _sequence(shared, flow, flow.block_first)
        _write_options(frame, _ONE_SACK_BLOCK, left, _sequence(shared, flow, flow.block_end))
    elif gap_ps:
        _write_options(frame, _PAIR_GAP, gap_ps >> 32, gap_ps)
    _write_checksum(flow, packet)
    return packet


@kernel
def _write_options(frame: int, first: int, second: int, third: int) -> None:
    write32(frame + _OPTIONS_OFFSET, first)
    write32(frame + _OPTIONS_OFFSET + 4, second)
    write32(frame + _OPTIONS_OFFSET + 8, third)


@kernel
def _write_checksum(flow: Flow, packet: Packet) -> None:
    """The payload is zeros, and adds nothing."""
    frame = first_byte(packet)
    write32(frame + _OPTIONS_OFFSET - 4, 0)
    total = flow.src_ip + flow.dst_ip + TCP_PROTOCOL + packet.length - PORTS_OFFSET
    for offset in range(PORTS_OFFSET, packet.held, 4):
        total += read32(frame + offset)
    write16(frame + _OPTIONS_OFFSET - 4, frames.checksum_of(total))


@kernel
def data_packet(pool: Pool, nic: Nic, flow: Flow, number: int) -> Packet:
    shared = nic.shared
    if number == HANDSHAKE:
        flags = _SYN | (_ECE | _CWR if shared.data_service & ECN_CAPABLE else 0)
        sequence, payload_bytes = flow.number, 0
    else:
        flags = _ACK | _FIN * (number == flow.connection.packet_count - 1)
        flags |= _PSH * flow.connection.closes_pair
        sequence, payload_bytes = _sequence(shared, flow, number), payload_of(shared, flow, number)
    return _segment(pool, nic, flow, False, flags, sequence, payload_bytes, 0)


@kernel
def lone_syn(pool: Pool, nic: Nic, flow: Flow) -> Packet:
    """A scanner's, which nothing answers."""
    return _segment(pool, nic, flow, False, _SYN, flow.number, 0, 0)


@kernel
def identify(nic: Nic, packet: Packet) -> tuple[Flow, bool]:
    """The flow of a segment, if it has one here, and whether it is from the receiver."""
    return _identify(nic, packet, False)


@cold_kernel
def identify_notice(nic: Nic, packet: Packet) -> tuple[Flow, bool]:
    """The same, for a segment of this host's that a switch has dropped and returned."""
    frame = first_byte(packet)
    is_tcp = packet.held >= _OPTIONS_OFFSET and frames.protocol_for(frame, nic.ip) == TCP_PROTOCOL
    if not (is_tcp and frames.is_drop_notice(frame)):
        return Flow(NULL), False
    return _identify(nic, packet, True)


@kernel
def _identify(nic: Nic, packet: Packet, is_returned: bool) -> tuple[Flow, bool]:
    frame = first_byte(packet)
    if packet.held < _OPTIONS_OFFSET or read8(frame + _FLAGS_OFFSET) & _RST:
        return Flow(NULL), False
    is_ack, is_syn = frames.source_port(frame) == TCP_PORT, read8(frame + _FLAGS_OFFSET) & _SYN != 0
    number = read32(frame + (_SEQUENCE_OFFSET if is_ack or is_syn else _ACK_OFFSET)) - (not is_syn)
    flow = flow_numbered(
        nic, number, TCP_PORT if is_ack else frames.destination_port(frame), is_ack != is_returned
    )
    port = frames.destination_port(frame) if is_ack else frames.source_port(frame)
    return flow if flow and flow.src_port == port else Flow(NULL), is_ack


@kernel
def _time_pair(flow: Flow, number: int, flags: int, now_ps: int) -> int:
    """The gap before a full segment that closes a pair, if it came right after the first."""
    closes_pair = flags & (_PSH | _FIN) == _PSH and number == flow.last_packet + 1
    gap_ps = now_ps - flow.last_arrival_ps if closes_pair and flow.last_arrival_ps else 0
    flow.last_packet, flow.last_arrival_ps = number, now_ps
    return gap_ps


@cold_kernel
def receive_data(pool: Pool, nic: Nic, flow: Flow, packet: Packet, now_ps: int) -> Packet:
    """The acknowledgement to send back, if there is one."""
    shared, frame = nic.shared, first_byte(packet)
    flags, gap_ps = read8(frame + _FLAGS_OFFSET), 0
    if flags & _SYN:
        flow.delivered_packets += flow.sent_acks == 0
        flags, acknowledged = _SYN | _ACK | flags & _ECE, flow.number + 1
    else:
        number = segment_number(shared, flow, packet)
        if receiving.accept(shared, flow, number) == receiving.SILENCE:
            return Packet(NULL)
        if shared.has_pairs:
            gap_ps = _time_pair(flow, number, flags, now_ps)
        flags = _ACK | _ECE * frames.is_marked(frame)
        acknowledged = _sequence(shared, flow, flow.expected_packet)
    return _segment(pool, nic, flow, True, flags, acknowledged, 0, gap_ps)


@cold_kernel
def repeat_ack(pool: Pool, nic: Nic, flow: Flow, notice: Packet) -> Packet:
    """In place of one that was dropped. It tells of all that has come since."""
    flags = read8(first_byte(notice) + _FLAGS_OFFSET) & (_SYN | _ACK | _ECE)
    expected = 0 if flags & _SYN else flow.expected_packet
    return _segment(pool, nic, flow, True, flags, _sequence(nic.shared, flow, expected), 0, 0)


@cold_kernel
def receive_notice(shared: SharedByHosts, flow: Flow, notice: Packet, now_ps: int) -> None:
    frame, number = first_byte(notice), HANDSHAKE
    if not read8(frame + _FLAGS_OFFSET) & _SYN:
        number = _packet_at(shared, flow, frame + _SEQUENCE_OFFSET, flow.connection.acked_packets)
    recovery.note_drop(shared, flow.connection, number, now_ps)


@cold_kernel
def receive_ack(shared: SharedByHosts, flow: Flow, packet: Packet, now_ps: int) -> None:
    frame = first_byte(packet)
    flags = read8(frame + _FLAGS_OFFSET)
    sender, window = flow.connection.sender, read16(frame + WINDOW_OFFSET)
    if flags & _SYN:
        # A SYN's window has no scale, so the most that it can state is taken for no limit.
        if window < _FULL_WINDOW and not flow.connection.is_established:
            sender.receive_window_bytes = window
        sending.establish(shared, flow, now_ps)
        return
    shared.ack.is_marked = flags & _ECE != 0
    acked = _packet_at(shared, flow, frame + _ACK_OFFSET, flow.connection.acked_packets)
    if acked >= flow.connection.acked_packets:
        sender.receive_window_bytes = window << _window_scale(shared)
    first = end = 0
    options = frame + _OPTIONS_OFFSET
    option = read32(options) if packet.held >= _OPTIONS_OFFSET + _OPTION_BYTES else 0
    shared.ack.pair_ps_per_byte = 0
    if option == _PAIR_GAP:
        spacing_bytes = sender.pair_spacing_bytes
        span_bytes = _OPTIONS_OFFSET + shared.payload_bytes + spacing_bytes
        shared.ack.pair_ps_per_byte = read64(options + 4) / span_bytes
    elif option == _ONE_SACK_BLOCK:
        first = _packet_at(shared, flow, options + 4, acked)
        end = _packet_at(shared, flow, options + 8, acked)
    sending.acknowledge(shared, flow, acked, first, end, now_ps)
