"""The one writer of a store. `commit` and `compact` may run at once, each in its own thread."""

import fcntl
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from threading import Lock
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from p4fabric_lab.results.fragments import UNREADABLE, dataset_of, open_fragment
from p4fabric_lab.store.compaction import Retention, expired, next_merge
from p4fabric_lab.store.manifest import (
    EMPTY,
    KEY,
    MANIFEST,
    SCHEMA_FILE,
    Part,
    instants,
    part_path,
    read_manifest,
)
from p4fabric_lab.store.reader import latest_revisions

LOCK = "store.lock"
UNFINISHED = ".new"
_OWN_FILE = re.compile(r"\d{12}\.parquet(\.new)?|schema\.parquet\.new")
_GROUP_ROWS = 65_536
# After the wall clock has stepped back, the store's own creeps on until that catches up. Parts then
# stay in order, and are still merged.
_CREEP_NS = 10**8


@dataclass(frozen=True)
class Rows:
    """They are revisions if they have the column `KEY`. `replace` drops the table's former rows."""

    table: str
    rows: pa.Table
    replace: bool = False


class Store:
    """Opening raises BlockingIOError while another process writes here."""

    def __init__(self, folder: Path, retention: Retention) -> None:
        self.folder, self.retention = folder, retention
        folder.mkdir(parents=True, exist_ok=True)
        self._lock_file = (folder / LOCK).open("ab")
        try:
            fcntl.flock(self._lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self.manifest = read_manifest(folder) or EMPTY
            self._recover()
        except BaseException:
            self.close()
            raise
        self._first_epoch = self.manifest.next_epoch
        self._numbers = count(max((part.number for part in self.manifest.parts), default=0) + 1)
        self._declared: dict[str, pa.Schema] = {}
        self._unmergeable: set[Part] = set()
        self._changing = Lock()

    def close(self) -> None:
        self._lock_file.close()

    def commit(self, schemas: Mapping[str, pa.Schema], new: Sequence[Rows], now_ns: int) -> None:
        """All of it is stored, or else none and this raises OSError.

        Epochs are numbered on from those of former writers.
        """
        with self._changing:
            if now_ns < (last_ns := self.manifest.until_ns or 0):
                now_ns = last_ns + _CREEP_NS
            self._expire(now_ns)
            for name, schema in schemas.items():
                self._declare(name, schema)
            next_epoch, added = self.manifest.next_epoch, []
            try:
                for each in new:
                    rows = each.rows
                    if each.table == "flow_counts":
                        epochs = pc.add(rows["epoch"], self._first_epoch)
                        rows = rows.set_column(rows.column_names.index("epoch"), "epoch", epochs)
                        next_epoch = max(next_epoch, pc.max(epochs).as_py() + 1)
                    added.append(self._write(each.table, rows.schema, [rows], now_ns, now_ns))
            except OSError:
                self._delete(added)
                raise
            replaced = {each.table for each in new if each.replace}
            former = [part for part in self.manifest.parts if part.table in replaced]
            self._publish(
                [*(part for part in self.manifest.parts if part.table not in replaced), *added],
                added,
                tables=tuple(sorted({*self.manifest.tables, *schemas})),
                until_ns=now_ns,
                next_epoch=next_epoch,
            )
        self._delete(former)

    def compact(self, now_ns: int) -> bool:
        """Merges one group of parts. False if there was none."""
        parts = [part for part in self.manifest.parts if part not in self._unmergeable]
        now_ns = max(now_ns, self.manifest.until_ns or 0)
        if not (group := next_merge(parts, now_ns, self.retention)):
            return False
        fragments = []
        for part in group:
            try:
                fragments.append(open_fragment(self.folder / part.path))
            except UNREADABLE:
                self._unmergeable.add(part)
                return True
        dataset, first = dataset_of(fragments), group[0]
        tables = (
            [latest_revisions(dataset.to_table())]
            if first.revised
            else _row_groups(fragments, dataset.schema)
        )
        merged = self._write(
            first.table, dataset.schema, tables, first.since_ns, group[-1].until_ns
        )
        with self._changing:
            current = self.manifest.parts
            if not set(group) <= set(current):
                self._delete([merged])
                return True
            rest = set(group[1:])
            self._publish([merged if p == first else p for p in current if p not in rest], [merged])
        self._delete(group)
        return True

    def _recover(self) -> None:
        """Deletes the files of commits that were cut short."""
        listed = {self.folder / part.path for part in self.manifest.parts}
        for table in self.manifest.tables:
            for path in (self.folder / table).glob("*"):
                if _OWN_FILE.fullmatch(path.name) and path not in listed:
                    path.unlink()
        if self.manifest is EMPTY:
            self._publish([], [])

    def _declare(self, name: str, schema: pa.Schema) -> None:
        if name not in self._declared:
            (self.folder / name).mkdir(exist_ok=True)
            with _replacing(self.folder / name / SCHEMA_FILE) as file:
                pq.write_table(schema.empty_table(), file)
            self._declared[name] = schema

    def _expire(self, now_ns: int) -> None:
        timeless = {name for name, schema in self._declared.items() if not instants(schema)}
        if doomed := expired(self.manifest.parts, now_ns, self.retention, timeless):
            try:
                self._publish([part for part in self.manifest.parts if part not in doomed], [])
            finally:
                # On a full disk, this is what makes room for the next manifest.
                self._delete(doomed)

    def _write(
        self,
        table: str,
        schema: pa.Schema,
        groups: Iterable[pa.Table],
        since_ns: int,
        until_ns: int,
    ) -> Part:
        number, rows = next(self._numbers), 0
        path = self.folder / part_path(table, number)
        with _replacing(path) as file, pq.ParquetWriter(file, schema, compression="zstd") as writer:
            for group in groups:
                writer.write_table(group)
                rows += len(group)
        return Part(
            table=table,
            number=number,
            revised=KEY in schema.names,
            since_ns=since_ns,
            until_ns=until_ns,
            rows=rows,
            size_bytes=path.stat().st_size,
        )

    def _publish(self, parts: Sequence[Part], added: Collection[Part], **changes: object) -> None:
        manifest = self.manifest.model_copy(update={"parts": tuple(parts), **changes})
        try:
            with _replacing(self.folder / MANIFEST) as file:
                file.write(manifest.model_dump_json().encode())
        except OSError:
            # If it was only the last sync that failed, the new parts are listed, and must stay.
            if read_manifest(self.folder) != manifest:
                self._delete(added)
                raise
        self.manifest = manifest

    def _delete(self, parts: Iterable[Part]) -> None:
        for part in parts:
            with suppress(OSError):
                (self.folder / part.path).unlink()


def _row_groups(fragments: Sequence[ds.Fragment], schema: pa.Schema) -> Iterator[pa.Table]:
    """A group at a time, so that merging large parts takes no more memory than small ones."""
    batches, rows = [], 0
    for fragment in fragments:
        for piece in fragment.split_by_row_group():
            batches += piece.to_table(schema, use_threads=False).to_batches()
            if (rows := rows + piece.row_groups[0].num_rows) >= _GROUP_ROWS:
                yield pa.Table.from_batches(batches, schema)
                batches, rows = [], 0
    if batches:
        yield pa.Table.from_batches(batches, schema)


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    """The file appears whole or not at all, even if the power fails."""
    unfinished = path.with_name(path.name + UNFINISHED)
    try:
        with unfinished.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
