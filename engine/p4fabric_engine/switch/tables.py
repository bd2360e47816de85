"""The control plane's side of a table: it keeps the structure that compiled lookups walk."""

import ctypes
from array import array
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from p4fabric_engine.native.records import NULL, Array
from p4fabric_engine.program.model import Json, KeySpec, ProgramError, TableSpec
from p4fabric_engine.program.records import (
    KEY_HASH_MULTIPLIER,
    WORD_BYTES,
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
_REMEMBERED = 4096
# A fabric has millions of entries, and a word of an array is far quicker to set than a field.
_NEXT, _MASK, _RANK = (
    Entry.layout().fields[name].offset // WORD_BYTES for name in ("next", "mask", "rank")
)
_BLANK_ENTRY = bytes(Entry.size())


class Masked(NamedTuple):
    """An exact, prefix or ternary match. A mask of 0 matches anything."""

    value: int
    mask: int


class Range(NamedTuple):
    low: int
    high: int


Match: TypeAlias = tuple[Masked | Range, ...]
Action: TypeAlias = ActionCall | Group


def prefix_mask(length: int, width: int) -> int:
    return ((1 << length) - 1) << (width - length)


def exactly(value: int, width: int) -> Masked:
    return Masked(value, (1 << width) - 1)


class _EntryFormat:
    """What the entries of one table have in common, on every switch that runs its program."""

    def __init__(self, spec: TableSpec) -> None:
        self.spec = spec
        self.has_meter = bool(spec.source.get("direct_meters"))
        self.first_call_word = call_offset(spec) // WORD_BYTES
        self._call_bytes = call_bytes(spec.actions.values())
        # The switches of a fabric hold much the same matches and actions.
        self.head = lru_cache(_REMEMBERED)(self._head)
        self._encode_call = lru_cache(_REMEMBERED)(
            lambda action: encode_call(spec.actions[action.name], action.arguments)
        )

    def _head(self, match: Match) -> tuple[int, int, bytes]:
        """An entry's key, its mask, and its memory up to the call."""
        key = mask = 0
        ends = b""
        for spec, field in zip(self.spec.keys, match, strict=False):
            key, mask = key << spec.width, mask << spec.width
            if isinstance(field, Range):
                ends += as_words(field.low, spec.width) + as_words(field.high, spec.width)
            else:
                key, mask = key | field.value & field.mask, mask | field.mask
        start = _BLANK_ENTRY + as_words(key, self.spec.key_bits) + ends
        return key, mask, start.ljust(WORD_BYTES * self.first_call_word, b"\0")

    def call(self, action: Action | None) -> bytes:
        """None is no action at all, as a table with an action profile has by default."""
        if isinstance(action, ActionCall):
            call = self._encode_call(action)
        elif self.spec.action_profile:
            call = as_words(action.choices.address if action else NULL, 64)
        else:
            call = as_words(_WORD_MASK, 64)
        return call.ljust(self._call_bytes, b"\0")


_format_of = lru_cache(256)(_EntryFormat)


class TableEntry:
    """`words` is its memory, whose length never changes, so that its address does not either."""

    __slots__ = ("_format", "_meter", "action", "key", "mask", "match", "priority", "words")

    def __init__(
        self, entry_format: _EntryFormat, match: Match, priority: int, action: Action | None
    ) -> None:
        self._format, self.match, self.priority, self.action = entry_format, match, priority, action
        self.key, self.mask, start = entry_format.head(match)
        self.words = array("Q", start + entry_format.call(action))
        if entry_format.has_meter:
            self._meter = self.record.meter = Meter.allocate()

    @property
    def address(self) -> int:
        return self.words.buffer_info()[0]

    @property
    def record(self) -> Entry:
        """It holds the direct counter, the direct meter and the time of the last hit."""
        return Entry(self.address, self.words)

    def set_action(self, action: Action | None) -> None:
        self.words[self._format.first_call_word :] = array("Q", self._format.call(action))
        self.action = action


class _UsedMask:
    def __init__(self, words: bytes) -> None:
        self.users, self.top_rank = 0, -1
        self.record = KeyMask.allocate(len(words))
        ctypes.memmove(self.record.address + KeyMask.size(), words, len(words))


class Table:
    """Entries are known by match and priority. The highest priority wins, then the oldest."""

    def __init__(
        self, spec: TableSpec, lookup: Lookup, on_new_default: Callable[["Table"], None]
    ) -> None:
        self.spec = spec
        self.entries: dict[tuple[Match, int], TableEntry] = {}
        self._format = _format_of(spec)
        self._lookup = lookup
        self._on_new_default = on_new_default
        self._masks: dict[int, _UsedMask] = {}
        self._inserted = 0
        self._rehash(spec.key_bits if spec.is_directly_indexed else _FIRST_BUCKET_BITS)
        default = spec.source.get("default_entry")
        self.initial_action = self._call_from(default) if default else None
        self.default = TableEntry(self._format, (), 0, self.initial_action)
        lookup.default = self.default.record
        self._insert_initial_entries()

    def set_default(self, action: Action | None) -> None:
        self.default.set_action(action)
        self._on_new_default(self)

    def insert(self, match: Match, priority: int, action: Action | None) -> TableEntry:
        entry = TableEntry(self._format, match, priority, action)
        if self.entries.setdefault((match, priority), entry) is not entry:
            raise ValueError(f"{self.spec.name} already has this entry")
        self._inserted += 1
        if self.spec.has_priorities:
            rank = priority << _ORDER_BITS | -self._inserted % (1 << _ORDER_BITS)
        else:
            rank = entry.mask.bit_count()
        entry.words[_RANK] = rank
        entry.words[_MASK] = self._use_mask(entry.mask, rank).address
        if 2 * len(self.entries) > len(self._buckets) and not self.spec.is_directly_indexed:
            self._rehash(self._bucket_bits + 2)
        else:
            self._link(entry)
        return entry

    def delete(self, match: Match, priority: int) -> None:
        entry = self.entries.pop((match, priority))
        bucket = self._bucket_of(entry)
        if self._buckets[bucket] == entry.address:
            self._buckets[bucket] = entry.words[_NEXT]
        else:
            before = Entry(self._buckets[bucket])
            while (following := before.next).address != entry.address:
                before = following
            before.next = entry.record.next
        self._masks[entry.mask].users -= 1
        if not self._masks[entry.mask].users:
            del self._masks[entry.mask]
            self._order_masks()

    def _use_mask(self, mask: int, rank: int) -> KeyMask:
        if mask not in self._masks:
            self._masks[mask] = _UsedMask(as_words(mask, self.spec.key_bits))
        used = self._masks[mask]
        used.users += 1
        if rank > used.top_rank:
            used.top_rank = used.record.top_rank = rank
            self._order_masks()
        return used.record

    def _order_masks(self) -> None:
        following = NULL
        for used in sorted(self._masks.values(), key=lambda used: used.top_rank):
            used.record.next, following = following, used.record
        self._lookup.masks = following

    def _bucket_of(self, entry: TableEntry) -> int:
        if self.spec.is_directly_indexed:
            return entry.key
        mixed = 0
        for shift in range(0, self.spec.key_bits, 64):
            mixed = (mixed ^ entry.key >> shift) * KEY_HASH_MULTIPLIER & _WORD_MASK
        return mixed >> 64 - self._bucket_bits

    def _link(self, entry: TableEntry) -> None:
        bucket = self._bucket_of(entry)
        entry.words[_NEXT] = self._buckets[bucket]
        self._buckets[bucket] = entry.address

    def _rehash(self, bucket_bits: int) -> None:
        buckets = self._lookup.buckets = Array.allocate(int, 1 << bucket_bits)
        self._lookup.bucket_shift = 64 - bucket_bits
        self._bucket_bits, self._buckets = bucket_bits, buckets.values.data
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
            if (match, priority) in self.entries:
                raise ProgramError(f"two of the entries of {self.spec.name} have the same key")
            self.insert(match, priority, self._call_from(entry["action_entry"]))


def _bits(text: str, width: int) -> int:
    return int(text, 16) % (1 << width)


def _field_match(key: KeySpec, source: Json) -> Masked | Range:
    if "start" in source:
        return Range(_bits(source["start"], key.width), _bits(source["end"], key.width))
    value = (
        int(source["key"]) if isinstance(source["key"], bool) else _bits(source["key"], key.width)
    )
    if "mask" in source:
        mask = _bits(source["mask"], key.width)
    else:
        mask = prefix_mask(source.get("prefix_length", key.width), key.width)
    return Masked(value & mask, mask)
