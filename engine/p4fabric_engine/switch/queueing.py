"""A packet's way into a port's queues, and out of them."""

from p4fabric_engine.native.kernels import cold_kernel, kernel
from p4fabric_engine.native.records import NULL
from p4fabric_engine.network.agenda import NEVER_PS, schedule
from p4fabric_engine.network.oscillator import next_timestamp
from p4fabric_engine.network.world import DropReason, World, drop
from p4fabric_engine.packet import Packet, free_packet
from p4fabric_engine.switch import pfc
from p4fabric_engine.switch.port_scheduler import first_eligible_ps
from p4fabric_engine.switch.records import PORT_NUMBERS, Datapath, SwitchPort
from p4fabric_engine.switch.traffic_manager import dequeue, enqueue, has_room, ready_queues


@kernel
def read_clock(switch: Datapath, now_ps: int) -> int:
    if switch.oscillator:
        return next_timestamp(switch.oscillator, now_ps, switch.clock_tick_ps)
    return now_ps // switch.clock_tick_ps


@kernel
def direct(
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
def wait(world: World, switch: Datapath, port: SwitchPort, packet: Packet, now_ps: int) -> bool:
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
    if was_idle or port.queues.shaped:
        plan_departure(switch, port, now_ps)
    return True


@kernel
def take_waiting(
    world: World, switch: Datapath, port: SwitchPort, among: int, now_ps: int
) -> Packet:
    packet = dequeue(switch.buffer, port.queues, among, now_ps)
    charged = pfc.charged_port(switch, packet)
    if charged:
        pfc.release(world, switch, charged, packet, now_ps)
    return packet


@kernel
def plan_departure(switch: Datapath, port: SwitchPort, now_ps: int) -> None:
    ready = ready_queues(port.queues)
    next_ps = max(now_ps, port.link.busy_until_ps) if ready else NEVER_PS
    if port.queues.shaped:
        next_ps = max(next_ps, first_eligible_ps(port.queues.scheduler, ready))
    schedule(switch.agenda, port.link.arrival_source + 1, next_ps)


@cold_kernel
def obey_pause(switch: Datapath, port: SwitchPort, frame: Packet, now_ps: int) -> None:
    pfc.obey(switch, port, frame)
    free_packet(frame)
    plan_departure(switch, port, now_ps)


@kernel
def discard_paused(world: World, switch: Datapath, port: SwitchPort, now_ps: int) -> None:
    """As a switch's watchdog does."""
    queues = port.queues
    while queues.backlogged & queues.paused:
        packet = take_waiting(world, switch, port, queues.backlogged & queues.paused, now_ps)
        drop(world, packet, now_ps, DropReason.QUEUE.value)
