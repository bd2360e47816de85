"""The entries that apps want in one switch, and the writes that make it hold them.

While the switch is known to hold the last declarations, a new one is compared with those. After a
write whose fate is unknown, its tables are read back and compared instead.
"""

import asyncio
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain, starmap

from p4fabric.connection import RequestRefusedError
from p4fabric.entries import Entry, EntrySet
from p4fabric.p4runtime import Client
from p4fabric.pipeline import Pipeline
from p4fabric.reconcile import difference, insertion, queries
from p4fabric.updates import Batch


@lru_cache(64)
def _insertions(pipeline: Pipeline, entries: EntrySet) -> list[bytes]:
    return [insertion(pipeline, entry) for entry in entries]


class Intent:
    """`refusal` is why the switch lacked something after the last audit, if it did."""

    def __init__(self, client: Client, counts: Counter[str]) -> None:
        self._client, self._pipeline, self._counts = client, client.pipeline, counts
        self._wanted: dict[Hashable, Mapping[object, Entry]] = {}
        self._doubtful_tables: dict[Hashable, set[int]] = {}  # by owner
        # Writes pass through and then run side by side. An audit holds it, and waits for them.
        self._turnstile = asyncio.Lock()
        self._writes: set[asyncio.Future[None]] = set()
        self.refusal: str | None = None

    def declare(self, owner: Hashable, entries: EntrySet) -> None:
        """Only note them, for the next audit."""
        if entries.by_key:
            self._wanted[owner] = entries.by_key
        else:
            self._wanted.pop(owner, None)

    async def replace(self, owner: Hashable, entries: EntrySet) -> None:
        async with self._turnstile:
            updates = self._replace(owner, entries)
        await self._write([owner], updates)

    async def amend(
        self,
        owner: Hashable,
        entries: EntrySet,
        gone: Iterable[Entry],
        first: Mapping[Hashable, EntrySet],
    ) -> None:
        async with self._turnstile:
            updates = list(chain.from_iterable(starmap(self._replace, first.items())))
            # Moved to the end, so that an audit also writes it after `first`.
            before = self._wanted.pop(owner, {})
            after = self._wanted[owner] = {**before, **entries.by_key}
            gone = [entry for entry in gone if after.pop(entry.key, None)]
        await self._write([*first, owner], updates + self._changes(before, entries, gone))

    def _replace(self, owner: Hashable, entries: EntrySet) -> list[bytes]:
        before = self._wanted.get(owner)
        self.declare(owner, entries)
        if before is None:
            return _insertions(self._pipeline, entries)
        gone = [entry for key, entry in before.items() if key not in entries.by_key]
        return self._changes(before, entries, gone)

    def _changes(
        self, before: Mapping[object, Entry], entries: EntrySet, gone: Iterable[Entry]
    ) -> list[bytes]:
        update = self._pipeline.encoded_update
        changes = [
            update("INSERT" if former is None else "MODIFY", entry)
            for key, entry in entries.by_key.items()
            if (former := before.get(key)) != entry
        ]
        return changes + [update("DELETE", entry) for entry in gone]

    async def _write(self, owners: Sequence[Hashable], updates: Sequence[bytes]) -> None:
        done = asyncio.Future[None]()
        try:
            if any(owner in self._doubtful_tables for owner in owners):
                await self._audit(self._doubt(owners, updates))
                for owner in owners:
                    self._doubtful_tables.pop(owner, None)
            elif updates:
                self._writes.add(done)
                await self._client.write_updates(Batch(updates))
                self._counts["entries_written"] += len(updates)
        except BaseException:
            self._doubt(owners, updates)
            raise
        finally:
            self._writes.discard(done)
            done.set_result(None)

    def _doubt(self, owners: Sequence[Hashable], updates: Sequence[bytes]) -> set[int]:
        tables = {update.entity.table_entry.table_id for update in Batch(updates)}
        tables.update(*(self._doubtful_tables.get(owner, ()) for owner in owners))
        self._doubtful_tables.update(dict.fromkeys(owners, tables))
        return tables

    async def audit(self, *, is_empty: bool = False) -> None:
        """Read every table, unless the switch has just been given its program, and put it right."""
        try:
            await self._audit(self._pipeline.tables, is_empty=is_empty)
            self.refusal = None
        except RequestRefusedError as refusal:
            self._counts["refusals"] += 1
            self.refusal = "; ".join([str(refusal), *getattr(refusal, "__notes__", ())[:3]])
        self._doubtful_tables.clear()

    async def _audit(self, table_ids: Collection[int], *, is_empty: bool = False) -> None:
        async with self._turnstile:
            if self._writes:
                await asyncio.wait(self._writes)
            pipeline = self._pipeline
            held = [] if is_empty else await self._client.read_entries(queries(pipeline, table_ids))
            wanted = (
                entry
                for entries in self._wanted.values()
                for entry in entries.values()
                if pipeline.id_of("tables", entry.table) in table_ids
            )
            updates = difference(pipeline, wanted, held)
            await self._client.write_updates(Batch(updates))
            self._counts["entries_written"] += len(updates)
