"""A fault that flips one bit of a frame, in a way that the link's CRC does not catch."""

from p4fabric_engine.native.kernels import cold_kernel
from p4fabric_engine.native.machine import read16, read32, write16
from p4fabric_engine.native.random import Generator, random_fraction
from p4fabric_engine.native.records import Record
from p4fabric_engine.packet import Packet, first_byte

_ETHERTYPE_OFFSET = 12


class Garbling(Record):
    """It hits the frames whose EtherType and next two bytes, under `mask`, are `kind`."""

    probability: float
    kind: int
    mask: int
    start: int  # of the bytes that it may change, of which there is an even number
    end: int


@cold_kernel
def garble(garbling: Garbling, generator: Generator, packet: Packet) -> None:
    frame = first_byte(packet)
    if (
        packet.held >= garbling.end
        and read32(frame + _ETHERTYPE_OFFSET) & garbling.mask == garbling.kind
        and random_fraction(generator) < garbling.probability
    ):
        bit = int(random_fraction(generator) * 8 * (garbling.end - garbling.start))
        place = frame + garbling.start + bit // 16 * 2
        write16(place, read16(place) ^ 1 << bit % 16)
