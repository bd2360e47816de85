"""The control plane's side of a table: it keeps the structure that compiled lookups walk."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from p4fabric_engine.native.layout import U8
from p4fabric_engine.native.records import NULL, Array
from p4fabric_engine.program.model import Json, KeySpec, ProgramError, TableSpec
from p4fabric_engine.program.records import Lookup, Meter, Usage
from p4fabric_engine.program.slots import KEY_HASH_MULTIPLIER, slot_layout
from p4fabric_engine.switch.action_profiles import Group
from p4fabric_engine.switch.calls import ActionCall, as_words, encode_call
from p4fabric_engine.switch.hash_table import HashTable, Occupant

_WORD_MASK = (1 << 64) - 1
_FIRST_INDEX_BITS = 3
_ORDER_BITS = 31
_REMEMBERED = 4096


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
        self.spec, self.layout = spec, slot_layout(spec)
        # The switches of a fabric hold much the same matches and actions.
        self.key = lru_cache(_REMEMBERED)(self._key)
        self.call = self._call if spec.action_profile else lru_cache(_REMEMBERED)(self._call)

    def _key(self, match: Match) -> tuple[int, int, bytes]:
        """An entry's mask, its hash, and what lies between its rank and its usage."""
        spec, key, mask, ends = self.spec, 0, 0, b""
        for part, field in zip(spec.keys, match, strict=False):
            key, mask = key << part.width, mask << part.width
            if isinstance(field, Range):
                ends += as_words(field.low, part.width) + as_words(field.high, part.width)
            else:
                key, mask = key | field.value & field.mask, mask | field.mask
        if spec.is_directly_indexed:
            return mask, key << 64 - spec.key_bits, b""
        mixed = 0
        for shift in range(0, spec.key_bits, 64):
            mixed = (mixed ^ key >> shift) * KEY_HASH_MULTIPLIER & _WORD_MASK
        own_mask = as_words(mask, spec.key_bits) if spec.has_priorities else b""
        return mask, mixed, as_words(key, spec.key_bits) + own_mask + ends

    def _call(self, action: Action | None) -> bytes:
        """None is no action at all, as a table with an action profile has by default."""
        if isinstance(action, ActionCall):
            call = encode_call(self.spec.actions[action.name], action.arguments)
        elif self.spec.action_profile:
            call = as_words(action.choices.address if action else NULL, 64)
        else:
            call = as_words(_WORD_MASK, 64)
        return call.ljust(self.layout.size - self.layout.call, b"\0")


_format_of = lru_cache(1024)(_EntryFormat)


@lru_cache(_REMEMBERED)
def _constant(content: bytes) -> Array[int]:
    """Switches share it, which keeps it in the processor's cache."""
    memory = Array.allocate(U8, len(content))
    memory.values.data[:] = content
    return memory


class TableEntry(Occupant):
    """It has a `record` only in a table with direct counters, direct meters or time-outs."""

    __slots__ = ("_table", "action", "mask", "match", "priority", "record")

    def __init__(self, table: "Table", match: Match, priority: int, action: Action | None) -> None:
        self._table, self.match, self.priority, self.action = table, match, priority, action
        self.mask = 0

    def set_action(self, action: Action | None) -> None:
        self._table.modify(self, action)

    def start_record(self) -> bytes:
        """Returns what points to it."""
        self.record = Usage.allocate(meter=Meter.allocate())
        return as_words(self.record.address, 64)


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
        self._mask_users: dict[int, int] = {}
        self._top_ranks: dict[int, int] = {}  # by mask
        self._inserted = 0
        if spec.keys:
            index_bits = spec.key_bits if spec.is_directly_indexed else _FIRST_INDEX_BITS
            self._slots = HashTable(lookup, self._format.layout.size, index_bits)
            self._list_masks()
        default = spec.source.get("default_entry")
        self.initial_action = self._call_from(default) if default else None
        self.default = TableEntry(self, (), 0, self.initial_action)
        usage = self.default.start_record() if self._format.layout.has_usage else b""
        self._default_start = bytes(self._format.layout.usage) + usage
        self.modify(self.default, self.initial_action)
        self._insert_initial_entries()

    def set_default(self, action: Action | None) -> None:
        self.modify(self.default, action)
        self._on_new_default(self)

    def modify(self, entry: TableEntry, action: Action | None) -> None:
        call = self._format.call(action)
        if entry is self.default:
            self._lookup.default = _constant(self._default_start + call)
        else:
            self._slots.replace_end(entry, call)
        entry.action = action

    def insert(self, match: Match, priority: int, action: Action | None) -> TableEntry:
        self.insert_all([((match, priority), action)])
        return self.entries[match, priority]

    def insert_all(self, rows: Sequence[tuple[tuple[Match, int], Action | None]]) -> None:
        """A row is a match with its priority, and an action."""
        spec, encoding, slots, users = self.spec, self._format, self._slots, self._mask_users
        if not spec.is_directly_indexed:
            slots.make_room(len(rows))
        for (match, priority), action in rows:
            entry, call = TableEntry(self, match, priority, action), encoding.call(action)
            mask, entry.hash, key = encoding.key(match)
            if self.entries.setdefault((match, priority), entry) is not entry:
                raise ValueError(f"{spec.name} already has this entry")
            if spec.has_priorities:
                self._inserted += 1
                rank = 1 + (priority << _ORDER_BITS | -self._inserted % (1 << _ORDER_BITS))
            else:
                rank = 1 + mask.bit_count()
            usage = entry.start_record() if encoding.layout.has_usage else b""
            slots.add(entry, rank.to_bytes(8, "little") + key + usage + call)
            entry.mask, users[mask] = mask, users.get(mask, 0) + 1
            if rank > self._top_ranks.get(mask, 0):
                self._top_ranks[mask] = rank
                self._list_masks()

    def delete(self, match: Match, priority: int) -> None:
        entry = self.entries.pop((match, priority))
        self._slots.remove(entry)
        self._mask_users[entry.mask] -= 1
        if not self._mask_users[entry.mask]:
            del self._mask_users[entry.mask], self._top_ranks[entry.mask]
            self._list_masks()

    def share(self) -> None:
        if self.spec.keys:
            self._slots.share()

    def _list_masks(self) -> None:
        ranked = sorted(((rank, mask) for mask, rank in self._top_ranks.items()), reverse=True)
        rows = (as_words(rank, 64) + as_words(mask, self.spec.key_bits) for rank, mask in ranked)
        self._lookup.masks = _constant(b"".join(rows) + as_words(0, 64))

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
