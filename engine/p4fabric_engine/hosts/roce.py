"""A reliable flow as one SEND on a RoCEv2 connection. After the UDP header come

    data    [telemetry], BTH (12), payload padded to words, ICRC (4)
    ACK     BTH (12), AETH (4), [the data packet's telemetry], ICRC (4)

Telemetry is HPCC's stamps, or RCP's and XCP's header. Neither is valid RoCEv2, so each has a port
of its own. An ACK echoes ECN's mark in the BECN bit. A NAK has the PSN that caused it in place of
the message sequence number, for IRN. The ICRC takes its room, but is zero.
"""

from p4fabric_engine.hosts import frames, receiving, sending
from p4fabric_engine.hosts.datagrams import new_datagram
from p4fabric_engine.hosts.feedback import FEEDBACK_BYTES, read_feedback, write_feedback
from p4fabric_engine.hosts.frames import ROCE_PORT, UDP_PAYLOAD_OFFSET, unwrap
from p4fabric_engine.hosts.records import Flow, Nic, SharedByHosts, flow_numbered, payload_of
from p4fabric_engine.hosts.stamps import TELEMETRY_BYTES, compare_stamps, telemetry_bytes
from p4fabric_engine.native.kernels import kernel
from p4fabric_engine.native.machine import move_bytes, read8, read32, write16, write32
from p4fabric_engine.native.pool import Pool
from p4fabric_engine.native.records import NULL
from p4fabric_engine.packet import Packet, first_byte

PSN_MASK = 0xFFFFFF
_FIRST_QUEUE_PAIR = 2  # 0 and 1 are for management
MAX_FLOWS = PSN_MASK + 1 - _FIRST_QUEUE_PAIR

BTH_BYTES, _AETH_BYTES, _ICRC_BYTES = 12, 4, 4
_AETH_OFFSET = UDP_PAYLOAD_OFFSET + BTH_BYTES
_ECHO_OFFSET = _AETH_OFFSET + _AETH_BYTES
# InfiniBand's opcodes for a reliable connection, and two of its AETH syndromes.
_SEND_FIRST, _SEND_MIDDLE, _SEND_LAST, _SEND_ONLY, _ACKNOWLEDGE = 0, 1, 2, 4, 17
_SYNDROME_ACK, _SYNDROME_SEQUENCE_ERROR = 0x1F, 0x60
_DEFAULT_PARTITION = 0xFFFF
_BECN = 1 << 30


@kernel
def _write_bth(bth: int, opcode: int, pad_bytes: int, becn: bool, flow: Flow, psn: int) -> None:
    write32(bth, opcode << 24 | pad_bytes << 20 | _DEFAULT_PARTITION)
    write32(bth + 4, _BECN * becn | flow.number + _FIRST_QUEUE_PAIR)
    write32(bth + 8, (opcode != _ACKNOWLEDGE) << 31 | psn & PSN_MASK)


@kernel
def data_packet(pool: Pool, nic: Nic, flow: Flow, number: int) -> Packet:
    shared = nic.shared
    payload_bytes = payload_of(shared, flow, number)
    pad_bytes = -payload_bytes & 3
    held = _AETH_OFFSET + TELEMETRY_BYTES * shared.has_stamps + FEEDBACK_BYTES * shared.has_feedback
    length = held + payload_bytes + pad_bytes + _ICRC_BYTES
    packet = new_datagram(pool, nic, flow, False, shared.data_service, length, held)
    is_last = number == flow.connection.packet_count - 1
    if number == 0:
        opcode = _SEND_ONLY if is_last else _SEND_FIRST
    else:
        opcode = _SEND_LAST if is_last else _SEND_MIDDLE
    frame = first_byte(packet)
    frames.write_udp(frame, length, flow.src_port, flow.dst_port)
    write16(frame + UDP_PAYLOAD_OFFSET, 0)
    if shared.has_feedback:
        rtt_ps = flow.connection.round_trips.smoothed_ps
        write_feedback(frame + UDP_PAYLOAD_OFFSET, flow.connection.sender, length, rtt_ps)
    _write_bth(frame + held - BTH_BYTES, opcode, pad_bytes, False, flow, number)
    return packet


@kernel
def _telemetry_at(shared: SharedByHosts, packet: Packet, offset: int) -> int:
    """Its size. If the packet is too short to say, the size is too large for it."""
    if not shared.has_stamps:
        return FEEDBACK_BYTES * shared.has_feedback
    is_whole = packet.held >= offset + TELEMETRY_BYTES
    return telemetry_bytes(first_byte(packet) + offset) if is_whole else TELEMETRY_BYTES


@kernel
def identify(nic: Nic, packet: Packet) -> tuple[Flow, bool]:
    """The flow of a UDP datagram, if it has one here, and whether it is an ACK."""
    shared, frame = nic.shared, first_byte(packet)
    port, data_port = frames.destination_port(frame), shared.data_port
    is_ack = port == ROCE_PORT and read8(frame + UDP_PAYLOAD_OFFSET) == _ACKNOWLEDGE
    if is_ack:
        bth_offset = UDP_PAYLOAD_OFFSET
        end = _ECHO_OFFSET + _telemetry_at(shared, packet, _ECHO_OFFSET)
    else:
        bth_offset = UDP_PAYLOAD_OFFSET + _telemetry_at(shared, packet, UDP_PAYLOAD_OFFSET)
        end = bth_offset + BTH_BYTES
    if packet.held < end or not (is_ack or port == data_port):
        return Flow(NULL), is_ack
    number = (read32(frame + bth_offset + 4) & PSN_MASK) - _FIRST_QUEUE_PAIR
    return flow_numbered(nic, number, data_port, is_ack), is_ack


@kernel
def receive_data(pool: Pool, nic: Nic, flow: Flow, packet: Packet) -> Packet:
    """The acknowledgement to send back, if there is one."""
    shared, telemetry = nic.shared, first_byte(packet) + UDP_PAYLOAD_OFFSET
    echo_bytes = _telemetry_at(shared, packet, UDP_PAYLOAD_OFFSET)
    number = unwrap(read32(telemetry + echo_bytes + 8), flow.expected_packet, PSN_MASK)
    answer = receiving.accept(shared, flow, number)
    is_marked = frames.is_marked(first_byte(packet))
    # A NIC tells of a mark even on a packet that it discards.
    if answer == receiving.SILENCE and not is_marked:
        return Packet(NULL)
    if answer != receiving.REPORT_GAP:
        psn, aeth = flow.expected_packet - 1, _SYNDROME_ACK << 24
    else:
        psn, aeth = flow.expected_packet, _SYNDROME_SEQUENCE_ERROR << 24 | number & PSN_MASK
    held = _ECHO_OFFSET + echo_bytes
    ack = new_datagram(pool, nic, flow, True, shared.ack_service, held + _ICRC_BYTES, held)
    frame = first_byte(ack)
    frames.write_udp(frame, ack.length, flow.src_port, ROCE_PORT)
    _write_bth(frame + UDP_PAYLOAD_OFFSET, _ACKNOWLEDGE, 0, is_marked, flow, psn)
    write32(frame + _AETH_OFFSET, aeth)
    move_bytes(frame + _ECHO_OFFSET, telemetry, echo_bytes)
    return ack


@kernel
def receive_ack(shared: SharedByHosts, flow: Flow, packet: Packet, now_ps: int) -> None:
    connection, frame = flow.connection, first_byte(packet)
    shared.ack.is_marked = read32(frame + UDP_PAYLOAD_OFFSET + 4) & _BECN != 0
    if shared.has_stamps:
        telemetry = frame + _ECHO_OFFSET
        compare_stamps(shared.stamp_units, connection.stamps, telemetry, now_ps, shared.ack)
    elif shared.has_feedback:
        read_feedback(frame + _ECHO_OFFSET, shared.ack)
    psn = unwrap(read32(frame + UDP_PAYLOAD_OFFSET + 8), connection.acked_packets, PSN_MASK)
    is_nak = read8(frame + _AETH_OFFSET) == _SYNDROME_SEQUENCE_ERROR
    seen = unwrap(read32(frame + _AETH_OFFSET), psn, PSN_MASK)
    sending.acknowledge(shared, flow, psn + (not is_nak), seen, seen + is_nak, now_ps)
