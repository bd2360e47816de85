"""Where each part of a table's entry lies.

Entries lie in the slots of the hash table itself, so that a lookup waits for one cache line and
not for a chain of them. A value of several words has its least significant first.
"""

from collections.abc import Iterable
from functools import lru_cache

from p4fabric_engine.native.layout import CACHE_LINE_BYTES
from p4fabric_engine.program.model import ActionSpec, TableSpec, word_count
from p4fabric_engine.program.records import WORD_BYTES

# Fibonacci hashing (Knuth, 6.4): the top bits of the product pick a key's first slot.
KEY_HASH_MULTIPLIER = 0x9E3779B97F4A7C15
_WRITTEN_BY_PACKETS = ("with_counters", "support_timeout", "direct_meters")


class SlotLayout:
    """Offsets in bytes. A slot starts with its entry's rank, which is 0 only if it is empty.

    A part that the table has no use for takes no room. A call is an action's code and its
    arguments, or the address of `Choices` in a table with an action profile.
    """

    def __init__(self, table: TableSpec) -> None:
        self.has_usage = any(map(table.source.get, _WRITTEN_BY_PACKETS))
        key_bytes = 0 if table.is_directly_indexed else WORD_BYTES * word_count(table.key_bits)
        ranges = [key for key in table.keys if key.match == "range"]
        self.key = WORD_BYTES
        self.mask = self.key + key_bytes
        self.range_ends = self.mask + key_bytes * table.has_priorities
        self.usage = self.range_ends + sum(2 * WORD_BYTES * word_count(k.width) for k in ranges)
        self.call = self.usage + WORD_BYTES * self.has_usage
        end = self.call + call_bytes(table.actions.values())
        self.size = 1 << (end - 1).bit_length() if end < CACHE_LINE_BYTES else end


slot_layout = lru_cache(1024)(SlotLayout)


def call_bytes(actions: Iterable[ActionSpec]) -> int:
    """The room for a call to any of these actions."""
    words = max((sum(map(word_count, action.widths)) for action in actions), default=0)
    return WORD_BYTES * (1 + words)
