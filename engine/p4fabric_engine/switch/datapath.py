"""A packet's way through a v1model switch, in the order that BMv2's simple_switch takes.

Unlike BMv2, a port sends at its link's rate, and a packet that goes round again takes time, so
that a program which recirculates for ever does not stop the clock.
"""

from p4fabric_engine.native.kernels import EntryPoint, cold_kernel, kernel
from p4fabric_engine.native.layout import CACHE_LINE_BYTES
from p4fabric_engine.native.machine import call, prefetch
from p4fabric_engine.native.records import NULL
from p4fabric_engine.native.watch import note_change
from p4fabric_engine.network.agenda import first_event
from p4fabric_engine.network.link import occupy, take_arrival, transmit
from p4fabric_engine.network.pause_frames import is_pause_frame
from p4fabric_engine.network.world import DropReason, World, drop, output
from p4fabric_engine.packet import (
    NO_FLOW,
    Packet,
    first_byte,
    free_packet,
    free_phv,
    new_phv,
    truncate,
    warm,
)
from p4fabric_engine.program.records import DROP_PORT, Request
from p4fabric_engine.switch.copies import (
    DEFLECTED,
    EGRESS_CLONE,
    INGRESS_CLONE,
    MAX_HOST_PACKET_HOPS,
    NORMAL,
    RECIRCULATED,
    REPLICATED,
    RESUBMITTED,
    clone_packet,
    copy_with_phv,
    go_round,
    replicate,
)
from p4fabric_engine.switch.generator import generate
from p4fabric_engine.switch.port_scheduler import eligible_queues
from p4fabric_engine.switch.queueing import (
    direct,
    obey_pause,
    plan_departure,
    read_clock,
    take_waiting,
    wait,
)
from p4fabric_engine.switch.records import (
    FIRST_PORT_SOURCE,
    GENERATOR_SOURCE,
    PORT_NUMBERS,
    Datapath,
    SwitchPort,
)
from p4fabric_engine.switch.traffic_manager import must_queue, ready_queues

_BUSY_PORT_LINES = 4  # as far as the end of its first queue


@EntryPoint
def run_switch(world: World, switch: Datapath, until_ps: int) -> None:
    """Handle every event before `until_ps`."""
    if switch.last_events >= switch.port_count:
        _warm_ports(switch)
    switch.last_events = 0
    while True:
        now_ps, source = first_event(switch.agenda)
        if now_ps >= until_ps:
            return
        switch.last_events += 1
        if source == GENERATOR_SOURCE:
            generate(world, switch, now_ps)
            continue
        port = switch.ports[(source - FIRST_PORT_SOURCE) >> 1]
        ticks = read_clock(switch, now_ps)
        if source == port.link.arrival_source:
            packet = take_arrival(port.link)
            if switch.lossless_queues and port.link.peer and is_pause_frame(packet):
                obey_pause(switch, port, packet, now_ps)
                continue
            port = _ingress(world, switch, port, packet, now_ps, ticks)
            if not port:
                continue
            if must_queue(port.queues, packet) or port.link.busy_until_ps > now_ps:
                if not wait(world, switch, port, packet, now_ps):
                    _turn_away(world, switch, packet, now_ps, ticks)
                continue
            _egress(world, switch, port, packet, now_ps, ticks)
        else:
            ready = ready_queues(port.queues)
            if port.queues.shaped:
                ready = eligible_queues(port.queues.scheduler, ready, now_ps)
            packet = take_waiting(world, switch, port, ready, now_ps)
            _egress(world, switch, port, packet, now_ps, ticks)
            plan_departure(switch, port, now_ps)


@kernel
def _warm_ports(switch: Datapath) -> None:
    """Other nodes have had the cache. To wait for all of a busy switch at once is quicker."""
    prefetch(switch.port_by_number.address)
    for index in range(switch.port_count):
        for line in range(_BUSY_PORT_LINES):
            prefetch(switch.ports[index].address + line * CACHE_LINE_BYTES)
    for index in range(switch.port_count):
        if switch.ports[index].link.first_arriving:
            warm(switch.ports[index].link.first_arriving)


@kernel
def _ingress(
    world: World, switch: Datapath, port: SwitchPort, packet: Packet, now_ps: int, ticks: int
) -> SwitchPort:
    """The one port that the packet is for, or none if it has been dealt with."""
    is_circling = (
        packet.switch_hops == MAX_HOST_PACKET_HOPS
        and packet.pool.address == world.header_packets.address
    )
    if is_circling or not switch.pipeline:
        drop(world, packet, now_ps, DropReason.INGRESS.value)
        return SwitchPort(NULL)
    if not packet.phv:
        packet.phv = new_phv(switch.pipeline)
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
    return direct(world, switch, packet, phv.egress_spec, now_ps, ticks)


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
        clone_packet(world, switch, packet, INGRESS_CLONE, now_ps)
    if phv.digest_list:
        digest = output(world, now_ps, switch.index, phv.pipeline.digest.address, digest_bytes)
        digest.digest_list = phv.digest_list
    if phv.resubmit_list:
        go_round(switch, packet, phv.resubmit_list, RESUBMITTED, now_ps)
    elif phv.mcast_grp:
        phv.instance_type = REPLICATED
        replicate(world, switch, packet, switch.multicast_groups[phv.mcast_grp], now_ps)
    elif phv.tm_requests & Request.REFUSE.value and phv.egress_spec == DROP_PORT:
        if port.link.peer:
            packet.last_port = port.link.id
        drop(world, packet, now_ps, DropReason.QUEUE.value)
    else:
        return False
    return True


@cold_kernel
def _turn_away(world: World, switch: Datapath, packet: Packet, now_ps: int, ticks: int) -> None:
    """The packet is lost. If the program asked, a copy goes through egress, to no port."""
    if packet.phv.tm_deflect_on_drop:
        copy = copy_with_phv(packet)
        copy.phv.instance_type = DEFLECTED
        _egress(world, switch, switch.internal_port, copy, now_ps, ticks)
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
        clone_packet(world, switch, packet, EGRESS_CLONE, now_ps)
    if phv.egress_spec == DROP_PORT or not call(pipeline.deparse, pipeline, phv, packet):
        drop(world, packet, now_ps, DropReason.EGRESS.value)
        return
    if phv.truncates:
        truncate(packet, phv.truncated_length)
    if phv.recirculate_list:
        go_round(switch, packet, phv.recirculate_list, RECIRCULATED, now_ps)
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
