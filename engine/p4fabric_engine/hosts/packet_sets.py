"""Sets of a flow's packets, as rings of bits that fill a pool's slots."""

from p4fabric_engine.native.kernels import kernel
from p4fabric_engine.native.machine import leading_zeros
from p4fabric_engine.native.pool import Pool, give_back, take
from p4fabric_engine.native.records import NULL, Array, Record


class PacketSet(Record):
    """It has memory only while it is not empty. Members are less than a ring's length apart."""

    words: Array[int]
    word_mask: int
    count: int


class PacketSets(Record):
    rings: Pool  # whose slots start as zeros, and come back so
    ring_words: int  # a power of two


@kernel
def word_with(packets: PacketSet, packet: int) -> int:
    return packets.words[packet >> 6 & packets.word_mask] if packets.count else 0


@kernel
def contains(packets: PacketSet, packet: int) -> bool:
    return word_with(packets, packet) >> (packet & 63) & 1 == 1


@kernel
def run_end(packets: PacketSet, packet: int) -> int:
    """The first from this one on that is not a member."""
    while True:
        absent = ~word_with(packets, packet) >> (packet & 63)
        if absent:
            return packet + 63 - leading_zeros(absent & -absent)
        packet = (packet | 63) + 1


@kernel
def run_start(packets: PacketSet, packet: int) -> int:
    """The first of the members in a row that end at this one."""
    while True:
        absent = ~word_with(packets, packet) << 63 - (packet & 63)
        if absent:
            return packet + 1 - leading_zeros(absent)
        packet = (packet & -64) - 1


@kernel
def add(sets: PacketSets, packets: PacketSet, packet: int) -> None:
    """It must not be a member."""
    if packets.count == 0:
        packets.words, packets.word_mask = take(sets.rings), sets.ring_words - 1  # type: ignore[assignment]
        packets.words[0] = 0  # the pool's link
    packets.words[packet >> 6 & packets.word_mask] |= 1 << (packet & 63)
    packets.count += 1


@kernel
def discard(sets: PacketSets, packets: PacketSet, packet: int) -> bool:
    """Whether it was a member."""
    if not contains(packets, packet):
        return False
    packets.words[packet >> 6 & packets.word_mask] ^= 1 << (packet & 63)
    packets.count -= 1
    if packets.count == 0:
        give_back(sets.rings, packets.words.address)
        packets.words = NULL
    return True
