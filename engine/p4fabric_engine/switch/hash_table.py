"""Slots of one size, found by linear probing (Knuth, 6.4, algorithms L and R)."""

from p4fabric_engine.native.layout import U8
from p4fabric_engine.native.records import Array
from p4fabric_engine.program.records import Lookup


class Occupant:
    """The top bits of its 64-bit `hash` are the first slot that it may have."""

    __slots__ = ("hash", "slot")
    hash: int
    slot: int


class HashTable:
    def __init__(self, lookup: Lookup, slot_bytes: int, index_bits: int) -> None:
        self._lookup, self._slot_bytes = lookup, slot_bytes
        self._allocate(index_bits)

    def _allocate(self, index_bits: int) -> None:
        slots = self._lookup.slots = Array.allocate(U8, self._slot_bytes << index_bits)
        self._shift = self._lookup.hash_shift = 64 - index_bits
        self._memory = slots.values.data
        self._is_taken = bytearray(1 << index_bits)
        self._occupants: dict[int, Occupant] = {}

    def make_room(self, more: int) -> None:
        """At most half of the slots are taken, which keeps searches short."""
        needed = 2 * (len(self._occupants) + more)
        if needed > len(self._is_taken):
            former = [(each, self._content(slot)) for slot, each in self._occupants.items()]
            self._allocate((needed - 1).bit_length())
            for occupant, content in former:
                self.add(occupant, content)

    def add(self, occupant: Occupant, content: bytes | memoryview) -> None:
        slot = self._is_taken.find(0, occupant.hash >> self._shift)
        if slot < 0:
            slot = self._is_taken.index(0)
        occupant.slot, self._occupants[slot], self._is_taken[slot] = slot, occupant, 1
        self._memory[slot * self._slot_bytes : (slot + 1) * self._slot_bytes] = content

    def replace_end(self, occupant: Occupant, content: bytes) -> None:
        self._content(occupant.slot)[-len(content) :] = content

    def remove(self, occupant: Occupant) -> None:
        """Those that had to pass its slot move back, so that no search ends before them."""
        hole = slot = occupant.slot
        self._vacate(hole)
        count = len(self._is_taken)
        while following := self._occupants.get(slot := (slot + 1) % count):
            if (slot - (following.hash >> self._shift)) % count >= (slot - hole) % count:
                self.add(following, self._content(slot))
                self._vacate(hole := slot)

    def _vacate(self, slot: int) -> None:
        del self._occupants[slot]
        self._is_taken[slot] = 0
        self._content(slot)[:] = bytes(self._slot_bytes)

    def _content(self, slot: int) -> memoryview:
        return self._memory[slot * self._slot_bytes : (slot + 1) * self._slot_bytes]
