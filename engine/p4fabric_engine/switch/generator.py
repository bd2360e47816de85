"""The packet generator, and other ways for a packet to enter a switch by no link."""

from p4fabric_engine.native.kernels import cold_kernel, kernel
from p4fabric_engine.native.machine import move_bytes
from p4fabric_engine.network.agenda import NEVER_PS, schedule
from p4fabric_engine.network.link import expect
from p4fabric_engine.network.world import World
from p4fabric_engine.packet import first_byte, new_packet
from p4fabric_engine.switch.records import GENERATOR_SOURCE, GENERATOR_STREAMS, Datapath, SwitchPort


@cold_kernel
def generate(world: World, switch: Datapath, now_ps: int) -> None:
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
