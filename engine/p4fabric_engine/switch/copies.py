"""Packets that are cloned, replicated, or sent round again."""

from p4fabric_engine.native.kernels import cold_kernel, kernel
from p4fabric_engine.native.machine import call, move_bytes
from p4fabric_engine.network.link import expect
from p4fabric_engine.network.world import DropReason, World, drop
from p4fabric_engine.packet import Packet, copy_packet, free_phv, new_phv
from p4fabric_engine.program.records import CLONE_REQUESTED
from p4fabric_engine.switch.queueing import direct, read_clock, wait
from p4fabric_engine.switch.records import Datapath, Replicas

# The values of `instance_type`.
NORMAL, INGRESS_CLONE, EGRESS_CLONE, RECIRCULATED, REPLICATED, RESUBMITTED = 0, 1, 2, 4, 5, 6
DEFLECTED = 7  # ours
RECIRCULATION_PS = 100_000
# No TTL allows more. Without this, a program that loops or floods would never let a run end.
MAX_HOST_PACKET_HOPS = 255


@cold_kernel
def go_round(switch: Datapath, packet: Packet, field_list: int, kind: int, now_ps: int) -> None:
    former = packet.phv
    packet.phv = new_phv(former.pipeline)
    call(former.pipeline.inherit, packet.phv, former, field_list)
    packet.phv.instance_type = kind
    free_phv(former)
    packet.switch_hops = min(packet.switch_hops + 1, MAX_HOST_PACKET_HOPS)
    expect(switch.internal_port.link, packet, now_ps + RECIRCULATION_PS)


@kernel
def copy_with_phv(packet: Packet) -> Packet:
    copy = copy_packet(packet)
    copy.phv = new_phv(packet.phv.pipeline)
    move_bytes(copy.phv.address, packet.phv.address, packet.phv.pipeline.phvs.slot_bytes)
    return copy


@cold_kernel
def clone_packet(world: World, switch: Datapath, packet: Packet, kind: int, now_ps: int) -> None:
    phv = packet.phv
    session = switch.clone_sessions[phv.clone_session - CLONE_REQUESTED]
    phv.clone_session = 0
    if not session:
        return
    clone = copy_with_phv(packet)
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
    replicate(world, switch, clone, session, now_ps)


@cold_kernel
def replicate(world: World, switch: Datapath, packet: Packet, group: Replicas, now_ps: int) -> None:
    if not group or group.count == 0:
        drop(world, packet, now_ps, DropReason.INGRESS.value)
        return
    for index in range(group.count):
        replica = group.replicas[index]
        copy = packet if index == group.count - 1 else copy_with_phv(packet)
        copy.phv.egress_rid = replica.instance
        port = direct(world, switch, copy, replica.port, now_ps, read_clock(switch, now_ps))
        if port and not wait(world, switch, port, copy, now_ps):
            drop(world, copy, now_ps, DropReason.QUEUE.value)
