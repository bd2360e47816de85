"""The control plane's side of a table: it keeps the structure that compiled lookups walk."""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from p4fabric_engine.native.records import NULL, Array
from p4fabric_engine.program.model import Json, KeySpec, TableSpec, word_count
from p4fabric_engine.program.records import (
    KEY_HASH_MULTIPLIER,
    Entry,
    KeyMask,
    Lookup,
    Meter,
    call_offset,
)
from p4fabric_engine.switch.action_profiles import Group
from p4fabric_engine.switch.calls import ActionCall, as_words, call_bytes, encode_call

_WORD_MASK = (1 << 64) - 1
_FIRST_BUCKET_BITS = 4
_ORDER_BITS = 31


@dataclass(frozen=True)
class Masked:
    """An exact, prefix or ternary match. A mask of 0 matches anything."""

    value: int
    mask: int


@dataclass(frozen=True)
class Range:
    low: int
    high: int


Match: TypeAlias = tuple[Masked | Range, ...]
Action: TypeAlias = ActionCall | Group


def prefix_mask(length: int, width: int) -> int:
    return ((1 << length) - 1) << (width - length)


def exactly(value: int, width: int) -> Masked:
    return Masked(value, prefix_mask(width, width))


class TableEntry:
    """`record` holds the direct counter, the direct meter and the time of the last hit."""

    def __init__(self, table: "Table", match: Match, priority: int, action: Action | None) -> None:
        self.match, self.priority = match, priority
        self._spec = table.spec
        self.record = Entry.allocate(table.entry_extra_bytes)
        if table.spec.source.get("direct_meters"):
            self._meter = self.record.meter = Meter.allocate()
        self.key = self.mask = 0
        ends = b""
        for spec, field in zip(table.spec.keys, match, strict=False):
            self.key, self.mask = self.key << spec.width, self.mask << spec.width
            if isinstance(field, Range):
                ends += as_words(field.low, spec.width) + as_words(field.high, spec.width)
            else:
                self.key, self.mask = self.key | field.value & field.mask, self.mask | field.mask
        self._write(Entry.size(), as_words(self.key, table.spec.key_bits) + ends)
        self.set_action(action)

    def set_action(self, action: Action | None) -> None:
        """None is no action at all, as a table with an action profile has by default."""
        if isinstance(action, ActionCall):
            call = encode_call(self._spec.actions[action.name], action.arguments)
        elif self._spec.action_profile:
            call = as_words(action.choices.address if action else NULL, 64)
        else:
            call = as_words(_WORD_MASK, 64)
        self._write(call_offset(self._spec), call)
        self.action = action

    def _write(self, offset: int, content: bytes) -> None:
        ctypes.memmove(self.record.address + offset, content, len(content))


class Table:
    """Entries are known by match and priority. The highest priority wins, then the oldest."""

    def __init__(
        self, spec: TableSpec, lookup: Lookup, on_new_default: Callable[["Table"], None]
    ) -> None:
        self.spec = spec
        self.entries: dict[tuple[Match, int], TableEntry] = {}
        self.entry_extra_bytes = call_offset(spec) - Entry.size() + call_bytes(spec.actions.values())
        self._lookup = lookup
        self._on_new_default = on_new_default
        self._masks: dict[int, KeyMask] = {}
        self._mask_users: dict[int, int] = {}
        self._inserted = 0
        self._rehash(spec.key_bits if spec.is_directly_indexed else _FIRST_BUCKET_BITS)
        default = spec.source.get("default_entry")
        self.initial_action = self._call_from(default) if default else None
        self.default = TableEntry(self, (), 0, self.initial_action)
        lookup.default = self.default.record
        self._insert_initial_entries()

    def set_default(self, action: Action | None) -> None:
        self.default.set_action(action)
        self._on_new_default(self)

    def insert(self, match: Match, priority: int, action: Action | None) -> TableEntry:
        if (match, priority) in self.entries:
            raise ValueError(f"{self.spec.name} already has this entry")
        entry = TableEntry(self, match, priority, action)
        self._inserted += 1
        order = -self._inserted % (1 << _ORDER_BITS)
        rank = priority << _ORDER_BITS | order if self.spec.has_priorities else entry.mask.bit_count()
        entry.record.rank = rank
        entry.record.mask = self._use_mask(entry.mask, rank)
        self.entries[match, priority] = entry
        if not self.spec.is_directly_indexed and 2 * len(self.entries) > 1 << self._bucket_bits:
            self._rehash(self._bucket_bits + 2)
        else:
            self._link(entry)
        return entry

    def delete(self, match: Match, priority: int) -> None:
        entry = self.entries.pop((match, priority))
        bucket = self._bucket_of(entry)
        before = Entry(self._buckets[bucket])
        if before.address == entry.record.address:
            self._buckets[bucket] = entry.record.next.address
        else:
            while before.next.address != entry.record.address:
                before = before.next
            before.next = entry.record.next
        self._mask_users[entry.mask] -= 1
        if not self._mask_users[entry.mask]:
            del self._masks[entry.mask], self._mask_users[entry.mask]
            self._order_masks()

    def _use_mask(self, mask: int, rank: int) -> KeyMask:
        record = self._masks.get(mask)
        if record is None:
            words = as_words(mask, self.spec.key_bits)
            record = self._masks[mask] = KeyMask.allocate(len(words), top_rank=-1)
            ctypes.memmove(record.address + KeyMask.size(), words, len(words))
        self._mask_users[mask] = self._mask_users.get(mask, 0) + 1
        if rank > record.top_rank:
            record.top_rank = rank
            self._order_masks()
        return record

    def _order_masks(self) -> None:
        following = NULL
        for mask in sorted(self._masks.values(), key=lambda mask: mask.top_rank):
            mask.next, following = following, mask
        self._lookup.masks = following

    def _bucket_of(self, entry: TableEntry) -> int:
        if self.spec.is_directly_indexed:
            return entry.key
        mixed = 0
        for word in range(word_count(self.spec.key_bits)):
            mixed = (mixed ^ entry.key >> 64 * word) * KEY_HASH_MULTIPLIER & _WORD_MASK
        return mixed >> 64 - self._bucket_bits

    def _link(self, entry: TableEntry) -> None:
        bucket = self._bucket_of(entry)
        entry.record.next = Entry(self._buckets[bucket])
        self._buckets[bucket] = entry.record.address

    def _rehash(self, bucket_bits: int) -> None:
        self._bucket_bits = bucket_bits
        self._buckets: Array[int] = Array.allocate(int, 1 << bucket_bits)
        self._lookup.buckets = self._buckets
        self._lookup.bucket_shift = 64 - bucket_bits
        for entry in self.entries.values():
            self._link(entry)

    def _call_from(self, source: Json) -> ActionCall:
        action = self.spec.actions[self.spec.action_named_by(source)]
        arguments = zip(source["action_data"], action.widths, strict=True)
        return ActionCall(action.name, tuple(_bits(text, width) for text, width in arguments))

    def _insert_initial_entries(self) -> None:
        entries = self.spec.source.get("entries", ())
        # In BMv2's JSON the lowest priority wins.
        ceiling = 1 + max((entry.get("priority", 0) for entry in entries), default=0)
        for entry in entries:
            match = tuple(map(_field_match, self.spec.keys, entry["match_key"]))
            priority = ceiling - entry["priority"] if self.spec.has_priorities else 0
            self.insert(match, priority, self._call_from(entry["action_entry"]))


def _bits(text: str, width: int) -> int:
    return int(text, 16) % (1 << width)


def _field_match(key: KeySpec, source: Json) -> Masked | Range:
    if "start" in source:
        return Range(_bits(source["start"], key.width), _bits(source["end"], key.width))
    value = int(source["key"]) if isinstance(source["key"], bool) else _bits(source["key"], key.width)
    if "mask" in source:
        mask = _bits(source["mask"], key.width)
    else:
        mask = prefix_mask(source.get("prefix_length", key.width), key.width)
    return Masked(value & mask, mask)
