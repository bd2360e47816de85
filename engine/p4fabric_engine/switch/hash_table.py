"""Slots of one size, found by linear probing (Knuth, 6.4, algorithms L and R)."""

import hashlib
from dataclasses import dataclass
from weakref import WeakValueDictionary

from p4fabric_engine.native.layout import U8
from p4fabric_engine.native.records import Array
from p4fabric_engine.program.records import Lookup


@dataclass
class _Block:
    slots: Array[int]
    is_shared: bool = False


_shared_blocks: WeakValueDictionary[bytes, _Block] = WeakValueDictionary()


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
        self._use(_Block(Array.allocate(U8, self._slot_bytes << index_bits)))
        self._shift = self._lookup.hash_shift = 64 - index_bits
        self._is_taken = bytearray(1 << index_bits)
        self._occupants: dict[int, Occupant] = {}

    def _use(self, block: _Block) -> None:
        self._block, self._lookup.slots, self._memory = block, block.slots, block.slots.values.data

    def share(self) -> None:
        """Until it changes, use one copy with all that hold the same, and so keep it cached."""
        self._use(_shared_blocks.setdefault(hashlib.sha256(self._memory).digest(), self._block))
        self._block.is_shared = True

    def _write(self, slot: int, content: bytes | memoryview) -> None:
        """All of a slot, or its end."""
        if self._block.is_shared:
            own = Array.allocate(U8, len(self._memory))
            own.values.data[:] = self._memory
            self._use(_Block(own))
        end = (slot + 1) * self._slot_bytes
        self._memory[end - len(content) : end] = content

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
        self._write(slot, content)

    def replace_end(self, occupant: Occupant, content: bytes) -> None:
        self._write(occupant.slot, content)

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
        self._write(slot, bytes(self._slot_bytes))

    def _content(self, slot: int) -> memoryview:
        return self._memory[slot * self._slot_bytes : (slot + 1) * self._slot_bytes]
