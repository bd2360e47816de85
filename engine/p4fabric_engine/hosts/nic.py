"""A host's interface. Acknowledgements go out before data, and flows take turns, by priority."""

from p4fabric_engine.hosts import constant_rate, frames, hints, roce, sending, tcp
from p4fabric_engine.hosts.clock import receive_clock_message
from p4fabric_engine.hosts.frames import CONSTANT_RATE_PORT, TCP_PROTOCOL, UDP_PROTOCOL
from p4fabric_engine.hosts.probes import next_probe, receive_probe
from p4fabric_engine.hosts.records import (
    ARRIVAL_SOURCE,
    NOTHING,
    TIMER_SOURCE,
    Flow,
    Lane,
    Nic,
    flow_numbered,
)
from p4fabric_engine.hosts.turns import add_turn, remove_turn, set_turn
from p4fabric_engine.native.kernels import EntryPoint, cold_kernel, kernel
from p4fabric_engine.native.machine import call, read32
from p4fabric_engine.native.records import NULL, Record
from p4fabric_engine.network.agenda import NEVER_PS, first_event, schedule
from p4fabric_engine.network.link import take_arrival, transmit
from p4fabric_engine.network.pause_frames import HIGH, LOW, is_pause_frame, priority_of, says_stop
from p4fabric_engine.network.world import DropReason, World, drop
from p4fabric_engine.packet import Packet, first_byte, free_packet

# What an observer is shown: a packet, a flow, and the packet, if any, with which an event ends.
ARRIVING, TAKING_TURN, LEAVING = range(3)


class Observer(Record):
    function: int  # function(observer, event, subject, now_ps)


@EntryPoint
def run_host(world: World, nic: Nic, until_ps: int) -> None:
    """The compiler leaves nothing of an observer in it."""
    handle_events(world, nic, until_ps, Observer(NULL))


@kernel
def _show(observer: Observer, event: int, subject: int, now_ps: int) -> None:
    if observer:
        call(observer.function, observer, event, subject, now_ps)


@kernel
def handle_events(world: World, nic: Nic, until_ps: int, observer: Observer) -> None:
    """Those before `until_ps`."""
    while True:
        now_ps, source = first_event(nic.agenda)
        if now_ps >= until_ps:
            return
        packet = Packet(NULL)
        if source == ARRIVAL_SOURCE:
            arrival = take_arrival(nic.port)
            _show(observer, ARRIVING, arrival.address, now_ps)
            if nic.shared and receive(world, nic, arrival, now_ps):
                free_packet(arrival)
            elif nic.clock and receive_clock_message(world, nic.clock, nic.port, arrival, now_ps):
                free_packet(arrival)
                if not nic.shared:
                    continue
            else:
                drop(world, arrival, now_ps, DropReason.MISDELIVERED.value)
                continue
        elif _next_ack_ps(nic) > now_ps:
            if nic.next_start_ps <= now_ps:
                _begin_waiting_flow(nic, now_ps)
            elif _next_probe_ps(nic) <= now_ps:
                packet = next_probe(world.header_packets, nic.prober, nic.mac, nic.clock, now_ps)
            else:
                flow = _turn_lane(nic, now_ps).turns[0].flow
                _show(observer, TAKING_TURN, flow.address, now_ps)
                packet = take_turn(world, nic, flow, now_ps)
        if _next_ack_ps(nic) <= now_ps:
            lane = nic.lanes[HIGH] if _has_ack(nic, nic.lanes[HIGH]) else nic.lanes[LOW]
            packet, lane.first_ack = lane.first_ack, lane.first_ack.next
        _show(observer, LEAVING, packet.address, now_ps)
        if packet:
            transmit(world, nic.port, packet, now_ps)
        set_timer(nic, now_ps)


@kernel
def _has_ack(nic: Nic, lane: Lane) -> bool:
    """A pause does not stop ACKs that have a class of their own."""
    return not (not lane.first_ack or (lane.is_paused and not nic.shared.ack_service))


@kernel
def _next_ack_ps(nic: Nic) -> int:
    has_ack = _has_ack(nic, nic.lanes[LOW]) or _has_ack(nic, nic.lanes[HIGH])
    return nic.port.busy_until_ps if has_ack else NEVER_PS


@kernel
def _next_turn_ps(lane: Lane) -> int:
    return lane.turns[0].time_ps if lane.turn_count and not lane.is_paused else NEVER_PS


@kernel
def _next_probe_ps(nic: Nic) -> int:
    return nic.prober.next_ps if nic.prober and not nic.lanes[LOW].is_paused else NEVER_PS


@kernel
def _turn_lane(nic: Nic, now_ps: int) -> Lane:
    return nic.lanes[HIGH] if _next_turn_ps(nic.lanes[HIGH]) <= now_ps else nic.lanes[LOW]


@kernel
def set_timer(nic: Nic, now_ps: int) -> None:
    turn_ps = min(_next_turn_ps(nic.lanes[LOW]), _next_turn_ps(nic.lanes[HIGH]))
    turn_ps = min(turn_ps, _next_probe_ps(nic))
    time_ps = min(nic.next_start_ps, max(now_ps, turn_ps, nic.port.busy_until_ps))
    if time_ps >= nic.shared.stop_ps:
        time_ps = NEVER_PS
    schedule(nic.agenda, TIMER_SOURCE, min(time_ps, max(now_ps, _next_ack_ps(nic))))


@cold_kernel
def _begin_waiting_flow(nic: Nic, now_ps: int) -> None:
    nic.waiting_count -= 1
    flow = nic.waiting[nic.waiting_count]
    nic.next_start_ps = (
        nic.waiting[nic.waiting_count - 1].start_ps if nic.waiting_count else NEVER_PS
    )
    begin_flow(nic, flow, now_ps)


@cold_kernel
def _begin_follower(nic: Nic, flow: Flow, now_ps: int) -> None:
    follower, flow.follower = flow.follower, Flow(NULL)
    follower.start_ps = now_ps
    nic.shared.unfinished_flows += 1
    begin_flow(nic, follower, now_ps)


@cold_kernel
def begin_flow(nic: Nic, flow: Flow, now_ps: int) -> None:
    if not flow.rate_bps:
        sending.open_connection(nic, flow, now_ps)
    add_turn(nic.lanes[flow.priority], flow, now_ps)


@cold_kernel
def _end_flow(nic: Nic, flow: Flow, now_ps: int) -> None:
    flow.finish_ps = now_ps
    nic.shared.unfinished_flows -= 1
    remove_turn(nic.lanes[flow.priority], flow)
    if flow.connection:
        sending.close_connection(nic.shared, flow)


@kernel
def take_turn(world: World, nic: Nic, flow: Flow, now_ps: int) -> Packet:
    """The packet to send now, if there is one."""
    packet, pool = Packet(NULL), world.header_packets
    if flow.connection:
        number = sending.choose_packet(nic.shared, flow, now_ps)
        if number != NOTHING:
            if flow.protocol == TCP_PROTOCOL:
                packet = tcp.data_packet(pool, nic, flow, number)
            else:
                packet = roce.data_packet(pool, nic, flow, number)
            flow.connection.last_length = packet.length
        next_ps = sending.next_turn_ps(nic.shared, flow.connection)
    elif now_ps < flow.stop_ps:
        if flow.protocol == TCP_PROTOCOL:
            packet = tcp.lone_syn(pool, nic, flow)
        else:
            packet = constant_rate.next_datagram(pool, nic, flow)
        # A flow that has fallen behind gets no more than its turn.
        next_ps = min(max(now_ps, constant_rate.due_ps(flow)), flow.stop_ps)
    else:
        _end_flow(nic, flow, now_ps)
        return packet
    if flow.hint and packet:
        hints.write_hint(packet, flow, hints.hint_of(flow, now_ps))
    set_turn(nic.lanes[flow.priority], flow, next_ps)
    return packet


@kernel
def identify(nic: Nic, packet: Packet) -> tuple[Flow, bool]:
    """A packet's flow, and whether it is an ACK. Only its bytes may say so."""
    frame = first_byte(packet)
    is_whole = packet.held >= constant_rate.HEADER_BYTES
    protocol = frames.protocol_for(frame, nic.ip) if is_whole else 0
    if protocol == TCP_PROTOCOL:
        return tcp.identify(nic, packet)
    if protocol != UDP_PROTOCOL:
        return Flow(NULL), False
    if frames.destination_port(frame) != CONSTANT_RATE_PORT:
        return roce.identify(nic, packet)
    number = read32(frame + frames.UDP_PAYLOAD_OFFSET)
    return flow_numbered(nic, number, CONSTANT_RATE_PORT, False), False


@kernel
def receive(world: World, nic: Nic, packet: Packet, now_ps: int) -> bool:
    """Whether the packet was for this host."""
    flow, is_ack = identify(nic, packet)
    if not flow:
        if not is_pause_frame(packet):
            if _receive_notice(world, nic, packet, now_ps):
                return True
            if not nic.prober:
                return False
            return receive_probe(nic.prober, nic.ip, nic.clock, packet, now_ps)
        nic.lanes[priority_of(packet)].is_paused = says_stop(packet)
    elif flow.rate_bps:
        constant_rate.receive_datagram(flow)
    elif not is_ack:
        _receive_data(world, nic, flow, packet, now_ps)
        if flow.delivered_bytes == flow.size_bytes and flow.follower:
            _begin_follower(nic, flow, now_ps)
    elif flow.connection:
        _receive_ack(nic, flow, packet, now_ps)
    return True


@kernel
def _receive_data(world: World, nic: Nic, flow: Flow, packet: Packet, now_ps: int) -> None:
    if flow.protocol == TCP_PROTOCOL:
        ack = tcp.receive_data(world.header_packets, nic, flow, packet, now_ps)
    else:
        ack = roce.receive_data(world.header_packets, nic, flow, packet)
    if ack:
        _queue_ack(nic.lanes[flow.priority], flow, ack)


@kernel
def _queue_ack(lane: Lane, flow: Flow, ack: Packet) -> None:
    if flow.hint:
        hints.write_hint(ack, flow, 0)
    ack.next = NULL
    if lane.first_ack:
        lane.last_ack.next = ack
    else:
        lane.first_ack = ack
    lane.last_ack = ack


@cold_kernel
def _receive_notice(world: World, nic: Nic, packet: Packet, now_ps: int) -> bool:
    """Whether the packet was a switch's notice that it dropped one of this host's."""
    flow, is_ack = tcp.identify_notice(nic, packet)
    if not flow:
        return False
    lane = nic.lanes[flow.priority]
    if is_ack:
        _queue_ack(lane, flow, tcp.repeat_ack(world.header_packets, nic, flow, packet))
    elif flow.connection:
        tcp.receive_notice(nic.shared, flow, packet, now_ps)
        set_turn(lane, flow, sending.next_turn_ps(nic.shared, flow.connection))
    return True


@kernel
def _receive_ack(nic: Nic, flow: Flow, packet: Packet, now_ps: int) -> None:
    if flow.protocol == TCP_PROTOCOL:
        tcp.receive_ack(nic.shared, flow, packet, now_ps)
    else:
        roce.receive_ack(nic.shared, flow, packet, now_ps)
    if flow.connection.acked_packets == flow.connection.packet_count:
        _end_flow(nic, flow, now_ps)
    else:
        set_turn(nic.lanes[flow.priority], flow, sending.next_turn_ps(nic.shared, flow.connection))
