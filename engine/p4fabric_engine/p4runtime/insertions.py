"""A short way for the bulk of all writes: insertions of entries that are a match and a call.

Python pays for each field that it reads of a message. But such an update's bytes end with those of
its call, and what comes before them, its head, is the same on many switches. A head holds the
length of every message round the call, so whatever follows a known head is a call and no more.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from finsy.proto import p4r

from p4fabric_engine.p4runtime.errors import RpcError
from p4fabric_engine.p4runtime.schema import EntryKey, Schema, TableSchema
from p4fabric_engine.p4runtime.store import INSERT
from p4fabric_engine.switch.calls import ActionCall

_REMEMBERED_HEADS = 2**14


class Run(NamedTuple):
    """Consecutive updates. If they are plain insertions into one table, `rows` has them."""

    indexes: range
    table: TableSchema | None
    rows: list[tuple[EntryKey, ActionCall]]


class Insertions:
    def __init__(self, schema: Schema) -> None:
        self._tables = {
            key: table
            for key, table in schema.tables.items()
            if not (table.is_const or table.profile_id or table.has_meter or table.has_timeouts)
        }
        self._heads: dict[bytes, tuple[TableSchema, EntryKey]] = {}

    def runs(self, updates: Sequence[p4r.Update]) -> Iterator[Run]:
        """Each update is in one, in order. Nothing is refused here."""
        start, table, call_bytes = 0, None, 0
        rows: list[tuple[EntryKey, ActionCall]] = []
        for index, update in enumerate(updates):
            encoded = update.SerializeToString()
            try:
                # Most calls are as long as the one before.
                if not (head := self._heads.get(encoded[:-call_bytes])):
                    call_bytes = update.entity.table_entry.action.action.ByteSize()
                    head = self._heads.get(encoded[:-call_bytes]) or self._learn(update, encoded)
                row = head and (head[1], head[0].actions.decode_bytes(encoded[-call_bytes:]))
            except RpcError:
                head = row = None
            if (its_table := head and head[0]) is not table:
                yield Run(range(start, index), table, rows)
                start, table, rows = index, its_table, []
            if row:
                rows.append(row)
        yield Run(range(start, len(updates)), table, rows)

    def _learn(self, update: p4r.Update, encoded: bytes) -> tuple[TableSchema, EntryKey] | None:
        message = update.entity.table_entry
        if update.type != INSERT or not (table := self._tables.get(message.table_id)):
            return None
        fields = [field.name for field, _ in message.ListFields()]
        call = message.action.action.SerializeToString()
        if fields != ["table_id", "match", "action"] or not (call and encoded.endswith(call)):
            return None
        if len(self._heads) >= _REMEMBERED_HEADS:
            self._heads.clear()
        head = self._heads[encoded.removesuffix(call)] = table, table.decode_key(message)
        return head


shared_insertions = lru_cache(8)(Insertions)
