"""Runs one connection again between two hosts, with no network, by the hosts' own code.

The source's actions lead. Before each, it is given the ACKs that it had by then, and to make those
the destination is given the data that it had. Where the clock was not recorded its influence was:
a turn is told whether to time out, and is not held back by pacing. The window still holds it.
"""

from typing import Annotated

from p4fabric_engine.hosts import frames, nic, roce, tcp
from p4fabric_engine.hosts.congestion_control import Sender
from p4fabric_engine.hosts.frames import IP_OFFSET, MAX_HOPS, UDP_PAYLOAD_OFFSET
from p4fabric_engine.hosts.records import HANDSHAKE, Connection, Flow, Nic
from p4fabric_engine.hosts.stamps import STAMP_BYTES, TELEMETRY_BYTES
from p4fabric_engine.native.kernels import EntryPoint, cold_kernel, kernel
from p4fabric_engine.native.layout import I32, U8, U16, Inline
from p4fabric_engine.native.log import Log, append
from p4fabric_engine.native.machine import move_bytes, read16, read32, write16, write32, zero_bytes
from p4fabric_engine.native.records import NULL, Array, Record
from p4fabric_engine.network.agenda import NEVER_PS
from p4fabric_engine.network.world import World
from p4fabric_engine.packet import Packet, first_byte, free_packet, new_packet
from p4fabric_engine.replay.streams import ACTION_BITS, SENT, TIMED_OUT, Stream, digest_after

ACKNOWLEDGED = 0  # a step that is not an action
_PLAYED = Stream.TELEMETRY + 1  # the streams that are read here
_CONGESTED = 0x03
_MAX_TELEMETRY_BYTES = TELEMETRY_BYTES + MAX_HOPS * STAMP_BYTES


class Sent(Record):
    """A packet as it left its host. Its first `held` bytes are at `offset` among the frames."""

    time_ps: int
    offset: int
    flow: I32
    number: I32  # among those of its end
    length: I32
    segment: I32  # of data; for an ACK, the number of the packet that it answers
    step: I32  # of the source's: at which data left, or an ACK came
    timeouts: I32  # that the source had had
    held: U16
    is_ack: bool
    has_arrived: bool
    is_fate_unknown: bool  # as nothing was captured where it was going
    is_marked: bool
    is_accepted: bool


class Step(Record):
    """The source, after an ACK or an action. Its algorithm's state follows."""

    time_ps: int
    packet: I32
    kind: U8
    is_open: bool
    next_packet: int
    acked_packets: int
    sender: Annotated[Sender, Inline()]


class Cursor(Record):
    next: Array[int]
    left: int


class Side(Record):
    cursors: Annotated[Array[Cursor], Inline(_PLAYED)]
    sent: Array[Sent]
    recorded: int  # how many it sent in the run
    made: int
    next_arrival: int
    clock_ps: int
    digest: int


class Stage(Record):
    world: World
    source: Nic
    destination: Nic
    frames: Log
    steps: Log  # null unless they are wanted
    has_clock: bool
    # Of the connection that is on it.
    now_ps: int
    step: int
    timeouts: int
    has_diverged: bool


_STEP_BYTES, _SENDER_BYTES, _CONNECTION_BYTES = Step.size(), Sender.size(), Connection.size()


@kernel
def _read(stage: Stage, side: Side, stream: int) -> int:
    cursor = side.cursors[stream]
    if not cursor.left:
        stage.has_diverged = True
        return 0
    cursor.left -= 1
    cursor.next = cursor.next.address + 8  # type: ignore[assignment]
    return cursor.next[-1]


@kernel
def _read_clock(stage: Stage, side: Side, flow: Flow) -> int:
    side.clock_ps += _read(stage, side, Stream.CLOCK.value)
    return flow.start_ps + side.clock_ps


@cold_kernel
def _keep(stage: Stage, side: Side, flow: Flow, packet: Packet, segment: int) -> None:
    """An ACK that was still waiting when the run ended is not kept."""
    if side.made < side.recorded:
        sent = side.sent[side.made]
        sent.offset, sent.held, sent.length = stage.frames.used, packet.held, packet.length
        sent.segment, sent.step, sent.timeouts = segment, stage.step, stage.timeouts
        move_bytes(append(stage.frames, packet.held), first_byte(packet), packet.held)
        side.digest = digest_after(side.digest, flow, packet)
        side.made += 1
    free_packet(packet)


@cold_kernel
def _next_arrival(stage: Stage, side: Side, peer: Side) -> Sent:
    value = _read(stage, side, Stream.ARRIVALS.value)
    number = side.next_arrival + (value >> 1)
    side.next_arrival = number + 1
    if stage.has_diverged or not 0 <= number < peer.recorded:
        stage.has_diverged = True
        return Sent(NULL)
    sent = peer.sent[number]
    sent.has_arrived, sent.is_marked = True, value & 1 == 1
    return sent


@cold_kernel
def _rebuild(stage: Stage, side: Side, sent: Sent, has_telemetry: bool) -> Packet:
    """With what the network wrote in it."""
    size = _read(stage, side, Stream.TELEMETRY.value) if has_telemetry else 0
    size = min(max(size, 0), _MAX_TELEMETRY_BYTES)
    grown = UDP_PAYLOAD_OFFSET + size + roce.BTH_BYTES - sent.held if has_telemetry else 0
    packet = new_packet(stage.world.header_packets, sent.length + grown, sent.held + grown)
    frame, kept = first_byte(packet), stage.frames.start + sent.offset
    move_bytes(frame, kept, min(sent.held, packet.held))
    for offset in range(0, size, 4):
        write32(frame + UDP_PAYLOAD_OFFSET + offset, _read(stage, side, Stream.TELEMETRY.value))
    if has_telemetry:
        header = kept + sent.held - roce.BTH_BYTES
        move_bytes(packet.address - roce.BTH_BYTES, header, roce.BTH_BYTES)
    write16(frame + IP_OFFSET, read16(frame + IP_OFFSET) | _CONGESTED * sent.is_marked)
    return packet


@cold_kernel
def _hand_over(stage: Stage, host: Nic, packet: Packet, now_ps: int) -> None:
    stage.has_diverged |= not nic.receive(stage.world, host, packet, now_ps)
    free_packet(packet)


@cold_kernel
def _deliver_data(stage: Stage, flow: Flow, source: Side, destination: Side) -> None:
    sent, shared = _next_arrival(stage, destination, source), stage.destination.shared
    if not sent or sent.number >= source.made:
        stage.has_diverged = True
        return
    is_reliable, delivered = flow.rate_bps == 0, flow.delivered_packets
    has_telemetry = is_reliable and (shared.has_stamps or shared.has_feedback)
    now_ps = _read_clock(stage, destination, flow) if is_reliable and shared.has_pairs else 0
    _hand_over(stage, stage.destination, _rebuild(stage, destination, sent, has_telemetry), now_ps)
    sent.is_accepted |= flow.delivered_packets > delivered
    lane = stage.destination.lanes[flow.priority]
    while lane.first_ack:
        ack, lane.first_ack = lane.first_ack, lane.first_ack.next
        _keep(stage, destination, flow, ack, sent.number)


@cold_kernel
def _note_step(stage: Stage, flow: Flow, kind: int, packet: int) -> None:
    stage.step += 1
    if not stage.steps:
        return
    state_bytes, connection = stage.source.shared.control.state_bytes, flow.connection
    step = Step(append(stage.steps, _STEP_BYTES + state_bytes))
    zero_bytes(step.address, _STEP_BYTES + state_bytes)
    step.time_ps, step.kind, step.packet = stage.now_ps, kind, packet
    if connection:
        step.is_open = True
        step.next_packet, step.acked_packets = connection.next_packet, connection.acked_packets
        move_bytes(step.sender.address, connection.sender.address, _SENDER_BYTES)
        move_bytes(step.address + _STEP_BYTES, connection.address + _CONNECTION_BYTES, state_bytes)


@kernel
def _next_sending_ps(source: Side, otherwise_ps: int) -> int:
    return source.sent[source.made].time_ps if source.made < source.recorded else otherwise_ps


@cold_kernel
def _deliver_ack(stage: Stage, flow: Flow, source: Side, destination: Side) -> None:
    ack = _next_arrival(stage, source, destination)
    while ack and destination.made <= ack.number and not stage.has_diverged:
        _deliver_data(stage, flow, source, destination)
    if stage.has_diverged:
        return
    if stage.has_clock:
        stage.now_ps = _read_clock(stage, source, flow)
    else:
        stage.now_ps = max(stage.now_ps + 1, min(ack.time_ps, _next_sending_ps(source, NEVER_PS)))
    packet = _rebuild(stage, source, ack, False)
    if flow.protocol == frames.TCP_PROTOCOL:
        window = _read(stage, source, Stream.TELEMETRY.value)
        write16(first_byte(packet) + tcp.WINDOW_OFFSET, window)
    _hand_over(stage, stage.source, packet, stage.now_ps)
    ack.step = stage.step
    _note_step(stage, flow, ACKNOWLEDGED, ack.number)


@kernel
def _segment_of(stage: Stage, flow: Flow, packet: Packet) -> int:
    connection = flow.connection
    if not connection:
        return flow.sent_packets - 1
    if not connection.is_established:
        return HANDSHAKE
    if flow.protocol == frames.TCP_PROTOCOL:
        return tcp.segment_number(stage.source.shared, flow, packet)
    return frames.unwrap(read32(packet.address - 4), connection.acked_packets, roce.PSN_MASK)


@cold_kernel
def _act(stage: Stage, flow: Flow, source: Side, action: int) -> None:
    connection = flow.connection
    if not connection and not flow.rate_bps:
        stage.has_diverged = True
        return
    if stage.has_clock and connection:
        stage.now_ps = _read_clock(stage, source, flow)
    else:
        stage.now_ps = max(stage.now_ps, _next_sending_ps(source, stage.now_ps))
    if connection and not stage.has_clock:
        later_ps = max(connection.timeout_ps, stage.now_ps + 1)
        connection.timeout_ps = stage.now_ps if action & TIMED_OUT else later_ps
        connection.last_sent_ps = -NEVER_PS if action & SENT else stage.now_ps
    stage.timeouts += action & TIMED_OUT != 0
    packet = nic.take_turn(stage.world, stage.source, flow, stage.now_ps)
    stage.has_diverged |= (SENT if packet else 0) != action & SENT
    if packet:
        if source.made < source.recorded:
            source.sent[source.made].time_ps = stage.now_ps
        _keep(stage, source, flow, packet, _segment_of(stage, flow, packet))
    _note_step(stage, flow, action, source.made - 1)


@EntryPoint
def replay_connection(stage: Stage, flow: Flow, source: Side, destination: Side) -> bool:
    """Whether it kept to its log."""
    stage.now_ps, stage.step, stage.timeouts, stage.has_diverged = flow.start_ps, 0, 0, False
    stage.source.lanes[flow.priority].turn_count = 0
    nic.begin_flow(stage.source, flow, flow.start_ps)
    while source.cursors[Stream.ACTIONS.value].left and not stage.has_diverged:
        value = _read(stage, source, Stream.ACTIONS.value)
        for _ in range(min(value >> ACTION_BITS, source.cursors[Stream.ARRIVALS.value].left)):
            _deliver_ack(stage, flow, source, destination)
        _act(stage, flow, source, value & (SENT | TIMED_OUT))
    while source.cursors[Stream.ARRIVALS.value].left and not stage.has_diverged:
        _deliver_ack(stage, flow, source, destination)
    while destination.cursors[Stream.ARRIVALS.value].left and not stage.has_diverged:
        _deliver_data(stage, flow, source, destination)
    return not stage.has_diverged
