"""A link is two ports. Packets in flight wait, in order, at the port that they will reach."""

from typing import Annotated

from p4fabric_engine.native.kernels import kernel
from p4fabric_engine.native.layout import I32, Inline
from p4fabric_engine.native.machine import prefetch
from p4fabric_engine.native.random import Generator, random_fraction
from p4fabric_engine.native.records import NULL, Record
from p4fabric_engine.network.agenda import NEVER_PS, Agenda, schedule
from p4fabric_engine.network.capture import Tap, capture
from p4fabric_engine.network.garbling import Garbling, garble
from p4fabric_engine.network.world import DropReason, World, drop
from p4fabric_engine.packet import Packet, warm

PS_PER_NS = 1000
PS_PER_S = 10**12


class Port(Record):
    # Towards this port.
    agenda: Agenda
    first_arriving: Packet
    last_arriving: Packet
    arrival_source: I32
    # Away from it.
    id: I32
    peer: "Port"
    ps_per_byte: float
    delay_ps: int
    busy_until_ps: int
    loss_probability: float
    tap: Tap
    garbling: Garbling
    generator: Annotated[Generator, Inline()]


def ps_per_byte(rate_bps: float) -> float:
    return 8 * PS_PER_S / rate_bps


@kernel
def expect(port: Port, packet: Packet, arrival_ps: int) -> None:
    """Have a packet arrive at a port, no sooner than those already on their way."""
    packet.next = NULL
    packet.next_arrival_ps = NEVER_PS
    if port.first_arriving:
        port.last_arriving.next = packet
        port.last_arriving.next_arrival_ps = arrival_ps
    else:
        port.first_arriving = packet
        schedule(port.agenda, port.arrival_source, arrival_ps)
    port.last_arriving = packet


@kernel
def take_arrival(port: Port) -> Packet:
    packet = port.first_arriving
    port.first_arriving = packet.next
    schedule(port.agenda, port.arrival_source, packet.next_arrival_ps)
    if packet.next:
        warm(packet.next)
        prefetch(packet.next.address - packet.held)  # its headers are likely to be as long
    return packet


@kernel
def occupy(port: Port, start_ps: int, length: int) -> None:
    port.busy_until_ps = start_ps + int(length * port.ps_per_byte + 0.5)


@kernel
def transmit(world: World, port: Port, packet: Packet, start_ps: int) -> None:
    """Put a packet on the wire. The peer has it when its last bit is in."""
    occupy(port, start_ps, packet.length)
    if port.garbling:
        garble(port.garbling, port.generator, packet)
    if port.tap:
        capture(port.tap, packet, start_ps)
    if port.loss_probability > 0 and random_fraction(port.generator) < port.loss_probability:
        dead = port.loss_probability >= 1
        reason = DropReason.LINK_DOWN.value if dead else DropReason.LINK_NOISE.value
        drop(world, packet, start_ps, reason)
    else:
        expect(port.peer, packet, port.busy_until_ps + port.delay_ps)
