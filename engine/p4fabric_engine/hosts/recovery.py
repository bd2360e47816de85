"""How a sender learns of a loss, and what it then has to repeat.

It goes back N, as RoCE does, or repeats selectively. A time-out takes all that is not held for
lost, as in RFC 6675. IRN's paper repeats only the first of a lost tail, but its time-outs are
fixed, and ours would double for each further packet.
"""

from p4fabric_engine.hosts import drop_list, round_trips, scoreboard
from p4fabric_engine.hosts.packet_sets import contains
from p4fabric_engine.hosts.records import HANDSHAKE, Connection, Flow, SharedByHosts
from p4fabric_engine.hosts.steering import catch_up, steer
from p4fabric_engine.native.kernels import cold_kernel, kernel
from p4fabric_engine.network.agenda import NEVER_PS

# After so many time-outs in a row a flow counts as stalled, though it goes on trying.
STALLED_TIMEOUTS = 12
# InfiniBand's most. Senders that answer NAKs at once can lose the same packets for ever, in step,
# so after this many only the time-out makes one go back.
_MAX_RETRIES = 7
# Repeats alone can keep a queue standing that CoDel then drops whole, for ever. So after this many
# notices of one packet, a sender leaves it to the time-out, and heeds none until it makes progress.
_MAX_NOTICES = 64
FEW_PACKETS = 3  # IRN's N


@kernel
def start_timer(shared: SharedByHosts, connection: Connection, now_ps: int) -> None:
    are_few = connection.next_packet - connection.acked_packets <= FEW_PACKETS
    least_ps = shared.short_timeout_ps if are_few else shared.timeout_ps
    connection.timeout_ps = now_ps + round_trips.timeout_ps(connection.round_trips, least_ps)


@kernel
def forget_drops(shared: SharedByHosts, connection: Connection, below: int) -> None:
    if connection.drops.first:
        drop_list.forget_below(shared.dropped, connection.drops, below)


@kernel
def _note_loss(shared: SharedByHosts, connection: Connection, is_timeout: bool) -> None:
    if is_timeout or connection.acked_packets >= connection.recovered_at:
        connection.recovered_at = connection.sent_packets
        connection.sender.is_recovering = connection.repeats_at_once = not is_timeout
        connection.scoreboard.may_rescue = True
        steer(shared, connection, shared.control.on_loss, int(is_timeout))


@kernel
def _go_back(connection: Connection) -> None:
    connection.next_packet = connection.acked_packets
    connection.timeout_ps = NEVER_PS
    round_trips.forget_timed(connection.round_trips)


@cold_kernel
def time_out(shared: SharedByHosts, flow: Flow) -> None:
    connection, trips = flow.connection, flow.connection.round_trips
    _note_loss(shared, connection, True)
    forget_drops(shared, connection, connection.packet_count)
    if shared.loss_threshold:
        board = connection.scoreboard
        scoreboard.note_timeout(board, connection.acked_packets, connection.next_packet)
        connection.timeout_ps = NEVER_PS
        round_trips.forget_timed(trips)
    else:
        _go_back(connection)
    trips.backoff = min(trips.backoff + 1, shared.max_backoff)
    if not flow.is_stalled:
        connection.silent_timeouts += 1
        flow.is_stalled = connection.silent_timeouts == STALLED_TIMEOUTS
        shared.stalled_flows += flow.is_stalled


@kernel
def note_progress(shared: SharedByHosts, flow: Flow) -> None:
    shared.stalled_flows -= flow.is_stalled
    flow.is_stalled = False
    flow.connection.silent_timeouts = flow.connection.retries = 0
    flow.connection.timeout_ps = NEVER_PS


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
    catch_up(shared, connection, now_ps)
    drops, sender = connection.drops, connection.sender
    if not drops.first:
        kept_share = 1.0 if sender.is_recovering else 0.5
        drops.allowance = kept_share * sender.window_bytes / sender.payload_bytes
    _note_loss(shared, connection, False)
    drop_list.note_drop(shared.dropped, drops, packet)


@cold_kernel
def repair(
    shared: SharedByHosts, connection: Connection, held_first: int, held_end: int, now_ps: int
) -> None:
    if shared.loss_threshold:
        board, acked = connection.scoreboard, connection.acked_packets
        rtt_ps = round_trips.take_sample(connection.round_trips, held_end - 1, now_ps)
        shared.ack.rtt_ps = shared.ack.rtt_ps or rtt_ps
        scoreboard.note_held(shared.sets, board, acked, held_first, held_end)
        if shared.fast_retransmit:
            scoreboard.note_gaps(board, acked, shared.loss_threshold)
        if board.lost_below > acked:  # even if the last recovery has repeated it already
            _note_loss(shared, connection, False)
            connection.repeats_at_once &= board.missing > 0
        repair_tail(shared, connection)
    elif connection.retries < _MAX_RETRIES:
        connection.retries += 1
        _note_loss(shared, connection, False)
        _go_back(connection)


@cold_kernel
def repair_tail(shared: SharedByHosts, connection: Connection) -> None:
    """IRN has no such rules, and a switch's notices leave nothing to guess."""
    follows_rfc = shared.fast_retransmit and shared.loss_threshold == scoreboard.MAX_THRESHOLD
    has_sent_all = connection.next_packet == connection.packet_count
    is_guessing = connection.sender.is_recovering and not connection.drops.first
    if follows_rfc and has_sent_all and is_guessing:
        acked, last = connection.acked_packets, connection.packet_count - 1
        scoreboard.note_nothing_new(connection.scoreboard, acked, last, shared.ack.acked_bytes > 0)
