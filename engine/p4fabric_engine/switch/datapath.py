"""A packet's way through a v1model switch, in the order that BMv2's simple_switch takes.

Unlike BMv2, a port sends at its link's rate, and a packet that goes round again takes time, so
that a program which recirculates for ever does not stop the clock.
"""

from p4fabric_engine.native.kernels import EntryPoint, cold_kernel, kernel
from p4fabric_engine.native.machine import call, move_bytes
from p4fabric_engine.native.pool import take
from p4fabric_engine.native.records import NULL
from p4fabric_engine.native.watch import note_change
from p4fabric_engine.network.agenda import NEVER_PS, first_event, schedule
from p4fabric_engine.network.link import expect, occupy, take_arrival, transmit
from p4fabric_engine.network.oscillator import next_timestamp
from p4fabric_engine.network.pause_frames import is_pause_frame
from p4fabric_engine.network.world import DropReason, World, drop, output
from p4fabric_engine.packet import (
    NO_FLOW,
    Packet,
    copy_packet,
    first_byte,
    free_packet,
    free_phv,
    new_packet,
    truncate,
)
from p4fabric_engine.program.records import CLONE_REQUESTED, DROP_PORT, Phv, Pipeline, Request
from p4fabric_engine.switch import pfc
from p4fabric_engine.switch.port_scheduler import eligible_queues, first_eligible_ps
from p4fabric_engine.switch.records import (
    FIRST_PORT_SOURCE,
    GENERATOR_SOURCE,
    GENERATOR_STREAMS,
    PORT_NUMBERS,
    Datapath,
    Replicas,
    SwitchPort,
)
from p4fabric_engine.switch.traffic_manager import (
    dequeue,
    enqueue,
    has_room,
    must_queue,
    ready_queues,
    show_depths,
)

# The values of `instance_type`.
NORMAL, INGRESS_CLONE, EGRESS_CLONE, RECIRCULATED, REPLICATED, RESUBMITTED = 0, 1, 2, 4, 5, 6
DEFLECTED = 7  # ours
RECIRCULATION_PS = 100_000
# No TTL allows more. Without this, a program that loops or floods would never let a run end.
_MAX_HOST_PACKET_HOPS = 255


@EntryPoint
def run_switch(world: World, switch: Datapath, until_ps: int) -> None:
    """Handle every event before `until_ps`."""
    while True:
        now_ps, source = first_event(switch.agenda)
        if now_ps >= until_ps:
            return
        if source == GENERATOR_SOURCE:
            _generate(world, switch, now_ps)
            continue
        port = switch.ports[(source - FIRST_PORT_SOURCE) >> 1]
        ticks = _read_clock(switch, now_ps)
        if source == port.link.arrival_source:
            packet = take_arrival(port.link)
            if switch.lossless_queues and port.link.peer and is_pause_frame(packet):
                _obey_pause(switch, port, packet, now_ps)
                continue
            port = _ingress(world, switch, port, packet, now_ps, ticks)
            if not port:
                continue
            if must_queue(port.queues, packet) or port.link.busy_until_ps > now_ps:
                if not _wait(world, switch, port, packet, now_ps):
                    _turn_away(world, switch, packet, now_ps, ticks)
                continue
            _egress(world, switch, port, packet, now_ps, ticks)
        else:
            ready = ready_queues(port.queues)
            if port.queues.shaped:
                ready = eligible_queues(port.queues.scheduler, ready, now_ps)
            packet = _take(world, switch, port, ready, now_ps)
            _egress(world, switch, port, packet, now_ps, ticks)
            plan_departure(switch, port, now_ps)


@kernel
def plan_departure(switch: Datapath, port: SwitchPort, now_ps: int) -> None:
    ready = ready_queues(port.queues)
    next_ps = max(now_ps, port.link.busy_until_ps) if ready else NEVER_PS
    if port.queues.shaped:
        next_ps = max(next_ps, first_eligible_ps(port.queues.scheduler, ready))
    schedule(switch.agenda, port.link.arrival_source + 1, next_ps)


@cold_kernel
def _obey_pause(switch: Datapath, port: SwitchPort, frame: Packet, now_ps: int) -> None:
    pfc.obey(switch, port, frame)
    free_packet(frame)
    plan_departure(switch, port, now_ps)


@kernel
def _read_clock(switch: Datapath, now_ps: int) -> int:
    if switch.oscillator:
        return next_timestamp(switch.oscillator, now_ps, switch.clock_tick_ps)
    return now_ps // switch.clock_tick_ps


@kernel
def _new_phv(pipeline: Pipeline) -> Phv:
    phv = Phv(take(pipeline.phvs))
    phv.pipeline = pipeline
    return phv


@kernel
def _ingress(
    world: World, switch: Datapath, port: SwitchPort, packet: Packet, now_ps: int, ticks: int
) -> SwitchPort:
    """The one port that the packet is for, or none if it has been dealt with."""
    is_circling = (
        packet.switch_hops == _MAX_HOST_PACKET_HOPS
        and packet.pool.address == world.header_packets.address
    )
    if is_circling or not switch.pipeline:
        drop(world, packet, now_ps, DropReason.INGRESS.value)
        return SwitchPort(NULL)
    if not packet.phv:
        packet.phv = _new_phv(switch.pipeline)
        call(switch.pipeline.inherit, packet.phv, packet.phv, 0)
        packet.phv.ingress_port = port.number
        packet.phv.ingress_global_timestamp = ticks
        packet.switch_hops += 1
        world.switch_hops += 1
    phv = packet.phv
    phv.packet_length = phv.tracked_length = packet.length
    phv.pipeline.now_ps = now_ps
    digest_bytes = call(phv.pipeline.ingress, phv.pipeline, phv, packet)
    if 0 < phv.tm_queue < switch.queue_count:
        phv.priority = phv.tm_queue
    if switch.watch and packet.flow == NO_FLOW:
        note_change(switch.watch, now_ps)
    has_requests = (
        phv.clone_session | phv.digest_list | phv.resubmit_list | phv.mcast_grp | phv.tm_requests
    )
    if has_requests and _serve_ingress_requests(world, switch, packet, digest_bytes, now_ps):
        return SwitchPort(NULL)
    if phv.egress_spec == DROP_PORT:
        drop(world, packet, now_ps, DropReason.INGRESS.value)
        return SwitchPort(NULL)
    phv.instance_type = NORMAL
    return _direct(world, switch, packet, phv.egress_spec, now_ps, ticks)


@cold_kernel
def _serve_ingress_requests(
    world: World, switch: Datapath, packet: Packet, digest_bytes: int, now_ps: int
) -> bool:
    """All but unicast. Returns whether that used the packet up."""
    phv = packet.phv
    port = switch.port_by_number[phv.tm_port % PORT_NUMBERS]
    if phv.tm_requests & Request.ROTATE.value and port.queues.scheduler:
        port.queues.scheduler.first_queue = phv.tm_first_queue
    if phv.tm_requests & Request.PAUSE.value and port.address != switch.internal_port.address:
        port.queues.held = phv.tm_paused
        plan_departure(switch, port, now_ps)
    if phv.clone_session:
        _clone(world, switch, packet, INGRESS_CLONE, now_ps)
    if phv.digest_list:
        digest = output(world, now_ps, switch.index, phv.pipeline.digest.address, digest_bytes)
        digest.digest_list = phv.digest_list
    if phv.resubmit_list:
        _go_round(switch, packet, phv.resubmit_list, RESUBMITTED, now_ps)
    elif phv.mcast_grp:
        phv.instance_type = REPLICATED
        _replicate(world, switch, packet, switch.multicast_groups[phv.mcast_grp], now_ps)
    elif phv.tm_requests & Request.REFUSE.value and phv.egress_spec == DROP_PORT:
        if port.link.peer:
            packet.last_port = port.link.id
        drop(world, packet, now_ps, DropReason.QUEUE.value)
    else:
        return False
    return True


@kernel
def _direct(
    world: World, switch: Datapath, packet: Packet, number: int, now_ps: int, ticks: int
) -> SwitchPort:
    """Hand a packet to the traffic manager. Returns its port, unless it has no such queue."""
    port = switch.port_by_number[number % PORT_NUMBERS]
    if port.link.peer:
        packet.last_port = port.link.id
    if packet.phv.priority >= switch.queue_count:
        drop(world, packet, now_ps, DropReason.QUEUE.value)
        return SwitchPort(NULL)
    packet.phv.egress_port = number
    packet.phv.enq_timestamp = ticks
    packet.phv.enq_qdepth = packet.phv.deq_qdepth = 0
    return port


@kernel
def _wait(world: World, switch: Datapath, port: SwitchPort, packet: Packet, now_ps: int) -> bool:
    """Whether there was room for the packet. If not, it is still the caller's."""
    charged = pfc.charged_port(switch, packet)
    if charged:
        is_admitted = pfc.admit(world, switch, charged, packet, now_ps)
    else:
        is_admitted = has_room(switch.buffer, port.queues, packet)
    if not is_admitted:
        return False
    was_idle = not ready_queues(port.queues)
    enqueue(switch.buffer, port.queues, packet, now_ps)
    _show_depths(switch, port, packet)
    if was_idle or port.queues.shaped:
        plan_departure(switch, port, now_ps)
    return True


@cold_kernel
def _turn_away(world: World, switch: Datapath, packet: Packet, now_ps: int, ticks: int) -> None:
    """The packet is lost. If the program asked, a copy goes through egress, to no port."""
    if packet.phv.tm_deflect_on_drop:
        copy = _copy_with_phv(packet)
        copy.phv.instance_type = DEFLECTED
        _egress(world, switch, switch.internal_port, copy, now_ps, ticks)
    drop(world, packet, now_ps, DropReason.QUEUE.value)


@kernel
def _show_depths(switch: Datapath, port: SwitchPort, packet: Packet) -> None:
    if switch.pipeline and port.address != switch.internal_port.address:
        show_depths(switch.pipeline, port.number, port.queues, packet.phv.priority)


@kernel
def _take(world: World, switch: Datapath, port: SwitchPort, among: int, now_ps: int) -> Packet:
    packet = dequeue(switch.buffer, port.queues, among, now_ps)
    _show_depths(switch, port, packet)
    charged = pfc.charged_port(switch, packet)
    if charged:
        pfc.release(world, switch, charged, packet, now_ps)
    return packet


@kernel
def discard_paused(world: World, switch: Datapath, port: SwitchPort, now_ps: int) -> None:
    """As a switch's watchdog does."""
    queues = port.queues
    while queues.backlogged & queues.paused:
        packet = _take(world, switch, port, queues.backlogged & queues.paused, now_ps)
        drop(world, packet, now_ps, DropReason.QUEUE.value)


@kernel
def _egress(
    world: World, switch: Datapath, port: SwitchPort, packet: Packet, now_ps: int, ticks: int
) -> None:
    phv = packet.phv
    pipeline = phv.pipeline
    phv.egress_global_timestamp = ticks
    phv.deq_timedelta = ticks - phv.enq_timestamp
    phv.packet_length = phv.tracked_length
    phv.egress_spec = 0
    pipeline.now_ps = now_ps
    call(pipeline.egress, pipeline, phv, packet)
    if phv.clone_session:
        # Without this, a clone that is dropped and cloned again would never let time pass.
        occupy(port.link, now_ps, packet.length)
        _clone(world, switch, packet, EGRESS_CLONE, now_ps)
    if phv.egress_spec == DROP_PORT or not call(pipeline.deparse, pipeline, phv, packet):
        drop(world, packet, now_ps, DropReason.EGRESS.value)
        return
    if phv.truncates:
        truncate(packet, phv.truncated_length)
    if phv.recirculate_list:
        _go_round(switch, packet, phv.recirculate_list, RECIRCULATED, now_ps)
    elif port.link.peer:
        free_phv(phv)
        packet.phv = NULL
        transmit(world, port.link, packet, now_ps)
    else:
        _leave(world, switch, port, packet, now_ps)


@cold_kernel
def _leave(world: World, switch: Datapath, port: SwitchPort, packet: Packet, now_ps: int) -> None:
    """Send by a port that no link leaves from."""
    occupy(port.link, now_ps, packet.length)
    if port.address == switch.internal_port.address:
        drop(world, packet, now_ps, DropReason.INGRESS.value)
        return
    sent = output(world, now_ps, switch.index, first_byte(packet), packet.held)
    sent.port = port.number
    sent.length = packet.length
    free_packet(packet)


@cold_kernel
def _go_round(switch: Datapath, packet: Packet, field_list: int, kind: int, now_ps: int) -> None:
    former = packet.phv
    packet.phv = _new_phv(former.pipeline)
    call(former.pipeline.inherit, packet.phv, former, field_list)
    packet.phv.instance_type = kind
    free_phv(former)
    packet.switch_hops = min(packet.switch_hops + 1, _MAX_HOST_PACKET_HOPS)
    expect(switch.internal_port.link, packet, now_ps + RECIRCULATION_PS)


@kernel
def _copy_with_phv(packet: Packet) -> Packet:
    copy = copy_packet(packet)
    copy.phv = _new_phv(packet.phv.pipeline)
    move_bytes(copy.phv.address, packet.phv.address, packet.phv.pipeline.phvs.slot_bytes)
    return copy


@cold_kernel
def _clone(world: World, switch: Datapath, packet: Packet, kind: int, now_ps: int) -> None:
    phv = packet.phv
    session = switch.clone_sessions[phv.clone_session - CLONE_REQUESTED]
    phv.clone_session = 0
    if not session:
        return
    clone = _copy_with_phv(packet)
    if kind == INGRESS_CLONE:
        # It is the packet as it arrived, whose parsing may depend on the port.
        call(phv.pipeline.inherit, clone.phv, phv, 0)
        clone.phv.ingress_port = phv.ingress_port
        clone.phv.tracked_length = clone.length
        call(phv.pipeline.parse, phv.pipeline, clone.phv, clone)
    call(phv.pipeline.inherit, clone.phv, phv, phv.clone_list)
    clone.phv.instance_type = kind
    clone.phv.truncates = session.truncated_length > 0
    clone.phv.truncated_length = session.truncated_length
    _replicate(world, switch, clone, session, now_ps)


@cold_kernel
def _replicate(
    world: World, switch: Datapath, packet: Packet, group: Replicas, now_ps: int
) -> None:
    if not group or group.count == 0:
        drop(world, packet, now_ps, DropReason.INGRESS.value)
        return
    for index in range(group.count):
        replica = group.replicas[index]
        copy = packet if index == group.count - 1 else _copy_with_phv(packet)
        copy.phv.egress_rid = replica.instance
        port = _direct(world, switch, copy, replica.port, now_ps, _read_clock(switch, now_ps))
        if port and not _wait(world, switch, port, copy, now_ps):
            drop(world, copy, now_ps, DropReason.QUEUE.value)


@cold_kernel
def _generate(world: World, switch: Datapath, now_ps: int) -> None:
    for number in range(GENERATOR_STREAMS):
        stream = switch.streams[number]
        if stream.count and stream.next_ps <= now_ps:
            stream.next_ps = now_ps + stream.period_ps
            for index in range(stream.count):
                template = stream.templates[index]
                inject(world, switch.cpu_port, template.data.address, template.length, now_ps)
    plan_generator(switch)


@kernel
def plan_generator(switch: Datapath) -> None:
    next_ps = NEVER_PS
    for number in range(GENERATOR_STREAMS):
        if switch.streams[number].count:
            next_ps = min(next_ps, switch.streams[number].next_ps)
    schedule(switch.agenda, GENERATOR_SOURCE, next_ps)


@kernel
def inject(world: World, port: SwitchPort, start: int, length: int, now_ps: int) -> None:
    packet = new_packet(world.whole_packets, length, length)
    move_bytes(first_byte(packet), start, length)
    expect(port.link, packet, now_ps)
