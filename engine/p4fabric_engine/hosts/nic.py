"""A host in virtual time. Acknowledgements go out before data, and flows take turns."""

from p4fabric_engine.hosts import constant_rate, frames, go_back_n
from p4fabric_engine.hosts.frames import STAMP_BYTES, TELEMETRY_BYTES, UDP_PAYLOAD_OFFSET
from p4fabric_engine.hosts.records import ARRIVAL_SOURCE, TIMER_SOURCE, UNFINISHED, Flow, Nic
from p4fabric_engine.hosts.turns import add_turn, remove_turn, set_turn
from p4fabric_engine.native.kernels import cold_kernel, kernel
from p4fabric_engine.native.machine import read32
from p4fabric_engine.native.records import NULL
from p4fabric_engine.network.agenda import NEVER_PS, first_event, schedule
from p4fabric_engine.network.link import take_arrival, transmit
from p4fabric_engine.network.world import DropReason, World, drop
from p4fabric_engine.packet import Packet, first_byte, free_packet


@kernel
def run_host(world: World, nic: Nic, until_ps: int) -> None:
    """Handle every event before `until_ps`."""
    while True:
        now_ps, source = first_event(nic.agenda)
        if now_ps >= until_ps:
            return
        if source == ARRIVAL_SOURCE:
            packet = take_arrival(nic.port)
            if nic.shared and _receive(world, nic, packet, now_ps):
                free_packet(packet)
            else:
                drop(world, packet, now_ps, DropReason.MISDELIVERED.value)
                continue
        elif nic.next_start_ps <= now_ps:
            _begin_flow(nic, now_ps)
        else:
            _take_turn(world, nic, nic.turns[0].flow, now_ps)
        set_timer(nic, now_ps)


@kernel
def set_timer(nic: Nic, now_ps: int) -> None:
    time_ps = nic.next_start_ps
    if nic.turn_count:
        time_ps = min(time_ps, max(now_ps, nic.turns[0].time_ps, nic.port.busy_until_ps))
    schedule(nic.agenda, TIMER_SOURCE, time_ps if time_ps < nic.shared.stop_ps else NEVER_PS)


@cold_kernel
def _begin_flow(nic: Nic, now_ps: int) -> None:
    nic.waiting_count -= 1
    flow = nic.waiting[nic.waiting_count]
    nic.next_start_ps = (
        nic.waiting[nic.waiting_count - 1].start_ps if nic.waiting_count else NEVER_PS
    )
    if flow.dst_port == frames.DATA_PORT:
        go_back_n.open_connection(nic.shared, flow)
    add_turn(nic, flow, now_ps)


@cold_kernel
def _end_flow(nic: Nic, flow: Flow, now_ps: int) -> None:
    flow.finish_ps = now_ps
    nic.shared.unfinished_flows -= 1
    remove_turn(nic, flow)


@kernel
def _take_turn(world: World, nic: Nic, flow: Flow, now_ps: int) -> None:
    if flow.dst_port == frames.DATA_PORT:
        packet = go_back_n.next_segment(world.header_packets, nic, flow, now_ps)
        next_ps = go_back_n.next_turn_ps(flow)
    elif now_ps < flow.stop_ps:
        packet = constant_rate.next_datagram(world.header_packets, nic, flow)
        # A flow that has fallen behind gets no more than its turn.
        next_ps = min(max(now_ps, constant_rate.due_ps(flow)), flow.stop_ps)
    else:
        _end_flow(nic, flow, now_ps)
        return
    if packet:
        transmit(world, nic.port, packet, now_ps)
    set_turn(nic, flow, next_ps)


@kernel
def _flow_numbered(nic: Nic, number: int, port: int) -> Flow:
    shared = nic.shared
    known = 0 <= number < shared.flow_count and shared.flows[number].dst_port == port
    return shared.flows[number] if known else Flow(NULL)


@kernel
def _after_stamps(packet: Packet, telemetry_offset: int, bytes_after: int) -> int:
    """The offset of what follows the stamps, or 0 if the packet is too short to have it."""
    offset = telemetry_offset + TELEMETRY_BYTES
    if packet.held < offset:
        return 0
    offset += frames.read_telemetry(first_byte(packet) + telemetry_offset)[0] * STAMP_BYTES
    return offset if packet.held >= offset + bytes_after else 0


@kernel
def _receive(world: World, nic: Nic, packet: Packet, now_ps: int) -> bool:
    """Whether the packet was for one of this host's flows. Only its bytes may say so."""
    frame = first_byte(packet)
    if packet.held < constant_rate.HEADER_BYTES or not frames.is_udp_to(frame, nic.ip):
        return False
    port = frames.destination_port(frame)
    if port == frames.DATA_PORT:
        return _receive_data(world, nic, packet, now_ps)
    if port == frames.ACK_PORT:
        return _receive_ack(nic, packet, now_ps)
    flow = _flow_numbered(nic, read32(frame + UDP_PAYLOAD_OFFSET), port)
    if not flow or flow.dst_ip != nic.ip:
        return False
    constant_rate.receive_datagram(flow)
    return True


@kernel
def _receive_data(world: World, nic: Nic, packet: Packet, now_ps: int) -> bool:
    bth_offset = _after_stamps(packet, UDP_PAYLOAD_OFFSET, frames.BTH_BYTES)
    if not bth_offset:
        return False
    number, psn = frames.read_bth(first_byte(packet) + bth_offset)
    flow = _flow_numbered(nic, number, frames.DATA_PORT)
    if not flow or flow.dst_ip != nic.ip:
        return False
    ack = go_back_n.receive_segment(world.header_packets, nic, flow, packet, psn)
    if ack:
        transmit(world, nic.port, ack, max(now_ps, nic.port.busy_until_ps))
    return True


@kernel
def _receive_ack(nic: Nic, packet: Packet, now_ps: int) -> bool:
    if not _after_stamps(packet, go_back_n.ECHO_OFFSET, 0):
        return False
    number, psn = frames.read_bth(first_byte(packet) + UDP_PAYLOAD_OFFSET)
    flow = _flow_numbered(nic, number, frames.DATA_PORT)
    if not flow or flow.src_ip != nic.ip or flow.sent_packets == 0:
        return False
    if flow.finish_ps == UNFINISHED:
        if go_back_n.receive_ack(nic, flow, packet, psn, now_ps):
            _end_flow(nic, flow, now_ps)
        else:
            set_turn(nic, flow, go_back_n.next_turn_ps(flow))
    return True
