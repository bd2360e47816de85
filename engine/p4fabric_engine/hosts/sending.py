"""The sending end of a reliable flow, whatever its frames look like.

It is paced, and limited by a window, as its algorithm decides. After a loss it goes back N, as
RoCE does, or repeats selectively. These functions are handed the time; they have no clock.
"""

import math

from p4fabric_engine.hosts import drop_list, round_trips, scoreboard
from p4fabric_engine.hosts.congestion_control import UNLIMITED_BYTES, window_of
from p4fabric_engine.hosts.frames import TCP_PROTOCOL
from p4fabric_engine.hosts.packet_sets import contains
from p4fabric_engine.hosts.records import Connection, Flow, Nic, SharedByHosts
from p4fabric_engine.native.kernels import cold_kernel, kernel
from p4fabric_engine.native.machine import call, zero_bytes
from p4fabric_engine.native.pool import give_back, take
from p4fabric_engine.native.records import NULL
from p4fabric_engine.network.agenda import NEVER_PS
from p4fabric_engine.network.link import PS_PER_NS, PS_PER_S

# In place of a packet's number.
NOTHING, HANDSHAKE = -2, -1
# After so many time-outs in a row a flow counts as stalled, though it goes on trying.
STALLED_TIMEOUTS = 12
# InfiniBand's most. Senders that answer NAKs at once can lose the same packets for ever, in step,
# so after this many only the time-out makes one go back.
_MAX_RETRIES = 7
# Repeats alone can keep a queue standing that CoDel then drops whole, for ever. So after this many
# notices of one packet, a sender leaves it to the time-out, and heeds none until it makes progress.
_MAX_NOTICES = 64
_FEW_PACKETS = 3  # IRN's N
_CONNECTION_BYTES = Connection.size()


@kernel
def _steer(shared: SharedByHosts, connection: Connection, function: int, detail: int) -> None:
    """Call the algorithm. A function that takes no `detail` does not notice it."""
    sender = connection.sender
    sender.next_byte = min(connection.next_packet * sender.payload_bytes, sender.size_bytes)
    sender.acked_bytes = min(connection.acked_packets * sender.payload_bytes, sender.size_bytes)
    if function:
        state = connection.address + _CONNECTION_BYTES
        call(function, sender, state, shared.control.parameters, detail)
    if math.isnan(sender.rate_bps) or math.isnan(sender.window_bytes):
        shared.has_nan = True
    # Whatever an algorithm asks for, the flow and the clock move on.
    if not sender.rate_bps >= sender.min_rate_bps:
        sender.rate_bps = sender.min_rate_bps
    sender.rate_bps = min(sender.rate_bps, sender.line_rate_bps)
    sender.timer_ps = max(sender.timer_ps, sender.now_ps + PS_PER_NS)


@cold_kernel
def open_connection(nic: Nic, flow: Flow, now_ps: int) -> None:
    shared, control = nic.shared, nic.shared.control
    connection = flow.connection = Connection(take(shared.connections))
    zeroed_bytes = _CONNECTION_BYTES + control.state_bytes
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
    _steer(shared, connection, control.start, 0)


@kernel
def close_connection(shared: SharedByHosts, flow: Flow) -> None:
    _forget_drops(shared, flow.connection, flow.connection.packet_count)
    give_back(shared.connections, flow.connection.address)
    flow.connection = NULL


@kernel
def _forget_drops(shared: SharedByHosts, connection: Connection, below: int) -> None:
    if connection.drops.first:
        drop_list.forget_below(shared.dropped, connection.drops, below)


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
def _catch_up(shared: SharedByHosts, connection: Connection, now_ps: int) -> None:
    """A busy or paused link delays a flow's turn, but its algorithm sees each timer on time."""
    sender = connection.sender
    while sender.timer_ps <= now_ps:
        sender.now_ps, sender.timer_ps = sender.timer_ps, NEVER_PS
        _steer(shared, connection, shared.control.on_timer, 0)
    sender.now_ps = now_ps


@kernel
def choose_packet(shared: SharedByHosts, flow: Flow, now_ps: int) -> int:
    """The number of the packet that must now be sent."""
    connection = flow.connection
    _catch_up(shared, connection, now_ps)
    if now_ps >= connection.timeout_ps:
        _time_out(shared, flow)
    if now_ps < _may_send_ps(shared, connection):
        return NOTHING
    was_open, connection.opens_pair, connection.closes_pair = connection.opens_pair, False, False
    if not connection.is_established:
        packet = HANDSHAKE
    elif connection.drops.first_unsent and drop_list.may_repeat(connection.drops):
        packet = drop_list.take_unsent(connection.drops)
        round_trips.forget_timed(connection.round_trips)
    elif connection.scoreboard.missing:
        packet = scoreboard.take_missing(connection.scoreboard, connection.acked_packets)
        if drop_list.is_listed(connection.drops, packet):  # a switch told of it before the gap did
            return NOTHING
        connection.repeats_at_once = False
        round_trips.forget_timed(connection.round_trips)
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
    outgrows_short_timeout = ahead == _FEW_PACKETS and shared.short_timeout_ps < shared.timeout_ps
    if connection.timeout_ps == NEVER_PS or ahead == 0 or outgrows_short_timeout:
        _start_timer(shared, connection, now_ps)
    return packet


@kernel
def _start_timer(shared: SharedByHosts, connection: Connection, now_ps: int) -> None:
    are_few = connection.next_packet - connection.acked_packets <= _FEW_PACKETS
    least_ps = shared.short_timeout_ps if are_few else shared.timeout_ps
    wait_ps = round_trips.timeout_ps(connection.round_trips, least_ps)
    connection.timeout_ps = now_ps + (wait_ps << connection.backoff)


@kernel
def _note_loss(shared: SharedByHosts, connection: Connection, is_timeout: bool) -> None:
    if is_timeout or connection.acked_packets >= connection.recovered_at:
        connection.recovered_at = connection.sent_packets
        connection.sender.is_recovering = connection.repeats_at_once = not is_timeout
        _steer(shared, connection, shared.control.on_loss, int(is_timeout))


@kernel
def _go_back(connection: Connection) -> None:
    connection.next_packet = connection.acked_packets
    connection.timeout_ps = NEVER_PS
    round_trips.forget_timed(connection.round_trips)


@cold_kernel
def _time_out(shared: SharedByHosts, flow: Flow) -> None:
    connection = flow.connection
    _note_loss(shared, connection, True)
    _forget_drops(shared, connection, connection.packet_count)
    if shared.loss_threshold:
        board = connection.scoreboard
        scoreboard.note_timeout(board, connection.acked_packets, connection.next_packet)
        connection.timeout_ps = NEVER_PS
    else:
        _go_back(connection)
    connection.backoff = min(connection.backoff + 1, shared.max_backoff)
    if not flow.is_stalled:
        connection.silent_timeouts += 1
        flow.is_stalled = connection.silent_timeouts == STALLED_TIMEOUTS
        shared.stalled_flows += flow.is_stalled


@kernel
def _note_progress(shared: SharedByHosts, flow: Flow) -> None:
    shared.stalled_flows -= flow.is_stalled
    flow.is_stalled = False
    flow.connection.silent_timeouts = flow.connection.retries = 0
    flow.connection.timeout_ps = NEVER_PS


@kernel
def establish(shared: SharedByHosts, flow: Flow) -> None:
    if not flow.connection.is_established:
        flow.connection.is_established = True
        flow.connection.backoff = 0
        _note_progress(shared, flow)


@kernel
def _advance(shared: SharedByHosts, flow: Flow, acked: int, now_ps: int) -> None:
    connection, board, ack = flow.connection, flow.connection.scoreboard, shared.ack
    if board.held.count or board.missing:
        scoreboard.note_acked(shared.sets, board, connection.acked_packets, acked)
    _forget_drops(shared, connection, acked)
    ack.acked_bytes = (acked - connection.acked_packets) * shared.payload_bytes
    ack.rtt_ps = round_trips.take_sample(connection.round_trips, acked, now_ps)
    connection.acked_packets = acked
    connection.next_packet = max(connection.next_packet, acked)
    if acked >= connection.recovered_at:
        connection.sender.is_recovering = False
    # Easing off step by step lets the time-out settle above a long queue's delay.
    connection.backoff = 0 if ack.rtt_ps else max(0, connection.backoff - 1)
    _note_progress(shared, flow)
    if connection.next_packet > acked:
        _start_timer(shared, connection, now_ps)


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
    _catch_up(shared, connection, now_ps)
    shared.ack.acked_bytes = shared.ack.rtt_ps = 0
    if acked > connection.acked_packets:
        _advance(shared, flow, acked, now_ps)
    if held_first < held_end:
        _repair(shared, connection, held_first, min(held_end, connection.sent_packets))
    _steer(shared, connection, shared.control.on_ack, shared.ack.address)


@cold_kernel
def note_drop(shared: SharedByHosts, connection: Connection, packet: int, now_ps: int) -> None:
    """A switch says that it dropped this packet, or the HANDSHAKE."""
    if not connection.is_established:
        if packet == HANDSHAKE:
            connection.timeout_ps = NEVER_PS
        return
    is_in_flight = connection.acked_packets <= packet < connection.next_packet
    is_stuck = connection.silent_timeouts > 0 or connection.drops.most_drops >= _MAX_NOTICES
    if is_stuck or not is_in_flight or contains(connection.scoreboard.held, packet):
        return
    _catch_up(shared, connection, now_ps)
    drops, sender = connection.drops, connection.sender
    if not drops.first:
        kept_share = 1.0 if sender.is_recovering else 0.5
        drops.allowance = kept_share * sender.window_bytes / sender.payload_bytes
    _note_loss(shared, connection, False)
    drop_list.note_drop(shared.dropped, drops, packet)


@cold_kernel
def _repair(shared: SharedByHosts, connection: Connection, held_first: int, held_end: int) -> None:
    if shared.loss_threshold:
        board, acked = connection.scoreboard, connection.acked_packets
        scoreboard.note_held(shared.sets, board, acked, held_first, held_end)
        if shared.fast_retransmit:
            scoreboard.note_gaps(board, acked, shared.loss_threshold)
        if board.missing:
            _note_loss(shared, connection, False)
    elif connection.retries < _MAX_RETRIES:
        connection.retries += 1
        _note_loss(shared, connection, False)
        _go_back(connection)
