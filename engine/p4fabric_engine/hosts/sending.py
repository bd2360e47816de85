"""The sending end of a reliable flow, whatever its frames look like.

It is paced, and limited by a window, as its algorithm decides. These functions are handed the
time; they have no clock.
"""

from p4fabric_engine.hosts import drop_list, recovery, round_trips, scoreboard
from p4fabric_engine.hosts.congestion_control import UNLIMITED_BYTES, window_of
from p4fabric_engine.hosts.frames import TCP_PROTOCOL
from p4fabric_engine.hosts.records import HANDSHAKE, NOTHING, Connection, Flow, Nic, SharedByHosts
from p4fabric_engine.hosts.steering import CONNECTION_BYTES, catch_up, steer
from p4fabric_engine.native.kernels import cold_kernel, kernel
from p4fabric_engine.native.machine import zero_bytes
from p4fabric_engine.native.pool import give_back, take
from p4fabric_engine.native.records import NULL
from p4fabric_engine.network.agenda import NEVER_PS
from p4fabric_engine.network.link import PS_PER_S


@cold_kernel
def open_connection(nic: Nic, flow: Flow, now_ps: int) -> None:
    shared, control = nic.shared, nic.shared.control
    connection = flow.connection = Connection(take(shared.connections))
    zeroed_bytes = CONNECTION_BYTES + control.state_bytes
    zero_bytes(connection.address, zeroed_bytes)
    connection.round_trips.timed = connection.address + zeroed_bytes  # type: ignore[assignment]
    connection.packet_count = -(-flow.size_bytes // shared.payload_bytes)
    connection.timeout_ps = NEVER_PS
    connection.is_established = flow.protocol != TCP_PROTOCOL or flow.skips_handshake
    sender = connection.sender
    sender.rate_bps = sender.line_rate_bps = 8 * PS_PER_S / nic.port.ps_per_byte
    sender.min_rate_bps = control.min_rate_bps or control.min_rate_share * sender.line_rate_bps
    sender.window_bytes, sender.timer_ps, sender.now_ps = UNLIMITED_BYTES, NEVER_PS, now_ps
    sender.receive_window_bytes = UNLIMITED_BYTES
    sender.base_rtt_ps = shared.base_rtt_ps
    sender.full_window_bytes = window_of(sender, sender.line_rate_bps)
    sender.payload_bytes, sender.size_bytes = shared.payload_bytes, flow.size_bytes
    steer(shared, connection, control.start, 0)


@kernel
def close_connection(shared: SharedByHosts, flow: Flow) -> None:
    recovery.forget_drops(shared, flow.connection, flow.connection.packet_count)
    give_back(shared.connections, flow.connection.address)
    flow.connection = NULL


@kernel
def _paced_ps(connection: Connection) -> int:
    paced_bytes = connection.last_length << connection.closes_pair
    return connection.last_sent_ps + int(8.0 * PS_PER_S * paced_bytes / connection.sender.rate_bps)


@kernel
def _may_send_ps(shared: SharedByHosts, connection: Connection) -> int:
    if not connection.is_established:
        return 0 if connection.timeout_ps == NEVER_PS else NEVER_PS
    sender, board = connection.sender, connection.scoreboard
    ahead = connection.next_packet - connection.acked_packets
    has_new = connection.next_packet < connection.packet_count and ahead < shared.span_packets
    if ahead and (ahead + 1) * sender.payload_bytes > sender.receive_window_bytes:
        has_new = False
    if connection.drops.first_unsent:
        if drop_list.may_repeat(connection.drops):
            return _paced_ps(connection)
        has_new = False
    if connection.opens_pair and has_new and not board.missing:
        spacing_ps = 8.0 * PS_PER_S * sender.pair_spacing_bytes / sender.line_rate_bps
        first_ps = 8.0 * PS_PER_S * connection.last_length / sender.line_rate_bps
        return connection.last_sent_ps + int(first_ps + spacing_ps)
    inflight_bytes = (ahead - board.held.count - board.missing) * sender.payload_bytes
    needed_bytes = sender.payload_bytes if sender.is_window_strict else 1
    has_room = inflight_bytes + needed_bytes <= sender.window_bytes or inflight_bytes == 0
    if not ((has_room or connection.repeats_at_once) if board.missing else has_new and has_room):
        return NEVER_PS
    return _paced_ps(connection)


@kernel
def next_turn_ps(shared: SharedByHosts, connection: Connection) -> int:
    return min(_may_send_ps(shared, connection), connection.timeout_ps, connection.sender.timer_ps)


@kernel
def choose_packet(shared: SharedByHosts, flow: Flow, now_ps: int) -> int:
    """The number of the packet that must now be sent."""
    connection = flow.connection
    catch_up(shared, connection, now_ps)
    if now_ps >= connection.timeout_ps:
        recovery.time_out(shared, flow)
    if now_ps < _may_send_ps(shared, connection):
        return NOTHING
    was_open, connection.opens_pair, connection.closes_pair = connection.opens_pair, False, False
    if not connection.is_established:
        packet = HANDSHAKE
        round_trips.forget_timed(connection.round_trips)
        if not flow.sent_packets:
            round_trips.time_packet(connection.round_trips, packet, now_ps)
    elif connection.drops.first_unsent and drop_list.may_repeat(connection.drops):
        packet = drop_list.take_unsent(connection.drops)
        round_trips.forget_timed(connection.round_trips)
    elif connection.scoreboard.missing:
        packet = scoreboard.take_missing(connection.scoreboard, connection.acked_packets)
        if drop_list.is_listed(connection.drops, packet):  # a switch told of it before the gap did
            return NOTHING
        connection.repeats_at_once = False
        round_trips.forget_up_to(connection.round_trips, packet, now_ps)
    else:
        packet = connection.next_packet
        connection.next_packet += 1
        connection.opens_pair, connection.closes_pair = shared.has_pairs and not was_open, was_open
        if packet == connection.sent_packets:
            connection.sent_packets += 1
            round_trips.time_packet(connection.round_trips, packet, now_ps)
    if not connection.closes_pair:  # pairs are paced from their first packets
        connection.last_sent_ps = now_ps
    ahead = packet - connection.acked_packets
    has_short_timeout = shared.short_timeout_ps < shared.timeout_ps
    outgrows_short_timeout = ahead == recovery.FEW_PACKETS and has_short_timeout
    if connection.timeout_ps == NEVER_PS or ahead == 0 or outgrows_short_timeout:
        recovery.start_timer(shared, connection, now_ps)
    return packet


@kernel
def establish(shared: SharedByHosts, flow: Flow, now_ps: int) -> None:
    if not flow.connection.is_established:
        flow.connection.is_established = True
        round_trips.take_sample(flow.connection.round_trips, HANDSHAKE, now_ps)
        recovery.note_progress(shared, flow)


@kernel
def _advance(shared: SharedByHosts, flow: Flow, acked: int, now_ps: int) -> None:
    connection, board, ack = flow.connection, flow.connection.scoreboard, shared.ack
    if board.held.count or board.missing:
        scoreboard.note_acked(shared.sets, board, connection.acked_packets, acked)
        if acked > connection.acked_packets + 1:  # its last packet had waited for a gap
            round_trips.forget_up_to(connection.round_trips, acked - 1, now_ps)
    recovery.forget_drops(shared, connection, acked)
    ack.acked_bytes = (acked - connection.acked_packets) * shared.payload_bytes
    ack.rtt_ps = round_trips.take_sample(connection.round_trips, acked - 1, now_ps)
    connection.acked_packets = acked
    connection.next_packet = max(connection.next_packet, acked)
    if acked >= connection.recovered_at:
        connection.sender.is_recovering = False
    else:
        recovery.repair_tail(shared, connection)
    recovery.note_progress(shared, flow)
    if connection.next_packet > acked:
        recovery.start_timer(shared, connection, now_ps)


@kernel
def acknowledge(
    shared: SharedByHosts, flow: Flow, acked: int, held_first: int, held_end: int, now_ps: int
) -> None:
    """The receiver has the first `acked` packets, and has seen those from `held_first` on.

    The caller has put the marks and the stamps in `shared.ack`.
    """
    connection = flow.connection
    if not connection.acked_packets <= acked <= connection.sent_packets:
        return
    catch_up(shared, connection, now_ps)
    shared.ack.acked_bytes = shared.ack.rtt_ps = 0
    if acked > connection.acked_packets:
        _advance(shared, flow, acked, now_ps)
    if held_first < held_end:
        recovery.repair(
            shared, connection, held_first, min(held_end, connection.sent_packets), now_ps
        )
    steer(shared, connection, shared.control.on_ack, shared.ack.address)
