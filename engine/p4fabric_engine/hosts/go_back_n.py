"""A reliable connection as RoCE has it: an ACK for each packet, and go-back-N after a loss.

The sender is paced, and limited by a window, as its congestion control decides. These functions
are handed the time and a packet; they have no clock and no link.
"""

from p4fabric_engine.hosts import frames
from p4fabric_engine.hosts.datagrams import new_datagram
from p4fabric_engine.hosts.frames import (
    AETH_BYTES,
    BTH_BYTES,
    ICRC_BYTES,
    PAYLOAD_BYTES,
    STAMP_BYTES,
    TELEMETRY_BYTES,
    UDP_PAYLOAD_OFFSET,
)
from p4fabric_engine.hosts.records import Flow, Nic, SharedByHosts
from p4fabric_engine.native.kernels import kernel
from p4fabric_engine.native.machine import call, move_bytes, read8, write16, write32
from p4fabric_engine.native.pool import Pool, give_back, take
from p4fabric_engine.native.records import NULL
from p4fabric_engine.network.agenda import NEVER_PS
from p4fabric_engine.network.link import PS_PER_S
from p4fabric_engine.packet import Packet, first_byte

DATA_HEADER_BYTES = UDP_PAYLOAD_OFFSET + TELEMETRY_BYTES + BTH_BYTES
ECHO_OFFSET = UDP_PAYLOAD_OFFSET + BTH_BYTES + AETH_BYTES
MAX_BACKOFF = 4  # doublings of the time-out
# After so many time-outs in a row a flow counts as stalled, though it goes on trying.
STALLED_TIMEOUTS = 12


@kernel
def open_connection(shared: SharedByHosts, flow: Flow) -> None:
    flow.timeout_ps = NEVER_PS
    flow.control_state = take(shared.control_states)
    call(shared.control_start, flow.sender, flow.control_state, shared.control_parameters)


@kernel
def _may_send_ps(flow: Flow) -> int:
    sender = flow.sender
    inflight_bytes = sender.next_byte - sender.acked_bytes
    if sender.next_byte >= flow.size_bytes or inflight_bytes >= sender.window_bytes:
        return NEVER_PS
    return flow.last_sent_ps + int(8.0 * PS_PER_S * flow.last_length / sender.rate_bps)


@kernel
def next_turn_ps(flow: Flow) -> int:
    return min(_may_send_ps(flow), flow.timeout_ps)


@kernel
def next_segment(pool: Pool, nic: Nic, flow: Flow, now_ps: int) -> Packet:
    """The packet to send now, if there is one."""
    sender = flow.sender
    if now_ps >= flow.timeout_ps:
        _time_out(nic.shared, flow)
    if now_ps < _may_send_ps(flow):
        return Packet(NULL)
    payload_bytes = min(PAYLOAD_BYTES, flow.size_bytes - sender.next_byte)
    length = DATA_HEADER_BYTES + payload_bytes + ICRC_BYTES
    packet = new_datagram(pool, nic, flow, False, length, DATA_HEADER_BYTES)
    is_last = sender.next_byte + payload_bytes == flow.size_bytes
    if sender.next_byte == 0:
        opcode = frames.SEND_ONLY if is_last else frames.SEND_FIRST
    else:
        opcode = frames.SEND_LAST if is_last else frames.SEND_MIDDLE
    telemetry = first_byte(packet) + UDP_PAYLOAD_OFFSET
    write16(telemetry, 0)
    psn = sender.next_byte // PAYLOAD_BYTES
    frames.write_bth(telemetry + TELEMETRY_BYTES, opcode, flow.number, psn)
    sender.next_byte += payload_bytes
    flow.last_sent_ps, flow.last_length = now_ps, length
    if flow.timeout_ps == NEVER_PS:
        _restart_timer(nic.shared, flow, now_ps)
    return packet


@kernel
def _restart_timer(shared: SharedByHosts, flow: Flow, now_ps: int) -> None:
    waiting = flow.sender.next_byte > flow.sender.acked_bytes
    flow.timeout_ps = now_ps + (shared.base_timeout_ps << flow.backoff) if waiting else NEVER_PS


@kernel
def _time_out(shared: SharedByHosts, flow: Flow) -> None:
    flow.sender.next_byte = flow.sender.acked_bytes
    flow.timeout_ps = NEVER_PS
    flow.backoff = min(flow.backoff + 1, MAX_BACKOFF)
    if flow.silent_timeouts < STALLED_TIMEOUTS:
        flow.silent_timeouts += 1
        shared.stalled_flows += flow.silent_timeouts == STALLED_TIMEOUTS


@kernel
def receive_segment(pool: Pool, nic: Nic, flow: Flow, packet: Packet, psn: int) -> Packet:
    """The acknowledgement to send back, if there is one."""
    telemetry = first_byte(packet) + UDP_PAYLOAD_OFFSET
    stamp_bytes = frames.read_telemetry(telemetry)[0] * STAMP_BYTES
    psn = frames.unwrap_psn(psn, flow.delivered_packets)
    if psn == flow.delivered_packets:
        flow.delivered_packets += 1
        flow.delivered_bytes += packet.length - DATA_HEADER_BYTES - stamp_bytes - ICRC_BYTES
        flow.last_unexpected_psn = 0
    if psn < flow.delivered_packets:
        syndrome, answered_psn = frames.SYNDROME_ACK, flow.delivered_packets - 1
    else:
        # One NAK for a gap, and another only if the sender went back and lost the packet again.
        already_asked = 0 < flow.last_unexpected_psn < psn
        flow.last_unexpected_psn = psn
        if already_asked:
            return Packet(NULL)
        syndrome, answered_psn = frames.SYNDROME_SEQUENCE_ERROR, flow.delivered_packets
    held = ECHO_OFFSET + TELEMETRY_BYTES + stamp_bytes
    ack = new_datagram(pool, nic, flow, True, held + ICRC_BYTES, held)
    bth = first_byte(ack) + UDP_PAYLOAD_OFFSET
    frames.write_bth(bth, frames.ACKNOWLEDGE, flow.number, answered_psn)
    write32(bth + BTH_BYTES, syndrome << 24)
    move_bytes(first_byte(ack) + ECHO_OFFSET, telemetry, TELEMETRY_BYTES + stamp_bytes)
    return ack


@kernel
def receive_ack(nic: Nic, flow: Flow, packet: Packet, psn: int, now_ps: int) -> bool:
    """Whether the flow is now complete."""
    shared, sender, frame = nic.shared, flow.sender, first_byte(packet)
    is_nak = read8(frame + UDP_PAYLOAD_OFFSET + BTH_BYTES) == frames.SYNDROME_SEQUENCE_ERROR
    psn = frames.unwrap_psn(psn, sender.acked_bytes // PAYLOAD_BYTES)
    acked_bytes = min((psn + (not is_nak)) * PAYLOAD_BYTES, flow.size_bytes)
    if acked_bytes > sender.acked_bytes:
        sender.acked_bytes = acked_bytes
        sender.next_byte = max(sender.next_byte, acked_bytes)
        shared.stalled_flows -= flow.silent_timeouts == STALLED_TIMEOUTS
        flow.silent_timeouts = 0
        # Easing off step by step lets the time-out settle above a long queue's delay.
        flow.backoff = max(0, flow.backoff - 1)
        _restart_timer(shared, flow, now_ps)
    if is_nak and acked_bytes == sender.acked_bytes:
        sender.next_byte = acked_bytes
        flow.timeout_ps = NEVER_PS
    if sender.acked_bytes == flow.size_bytes:
        give_back(shared.control_states, flow.control_state)
        return True
    feedback = nic.feedback
    feedback.hop_count, feedback.path_id = frames.read_telemetry(frame + ECHO_OFFSET)
    feedback.stamps = frame + ECHO_OFFSET + TELEMETRY_BYTES
    call(shared.control_on_ack, sender, flow.control_state, shared.control_parameters, feedback)
    return False
