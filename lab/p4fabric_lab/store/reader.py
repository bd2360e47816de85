"""A store's tables as of one commit, whatever its writer does meanwhile."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from p4fabric_lab.errors import BadInputError
from p4fabric_lab.results.fragments import UNREADABLE, dataset_of, open_fragment
from p4fabric_lab.store.manifest import (
    KEY,
    MANIFEST,
    REVISED_NS,
    SCHEMA_FILE,
    Manifest,
    instants,
    read_manifest,
)


@dataclass(frozen=True)
class Snapshot:
    tables: dict[str, ds.Dataset]
    damaged: list[Path]


def read_store(folder: Path, since_ns: int = 0, only: Collection[str] | None = None) -> Snapshot:
    """The rows that began, ended or were revised since then, and the tables that have no times."""
    while True:
        if not (manifest := read_manifest(folder)):
            raise BadInputError(f"{folder}: there is no {MANIFEST}, so nothing is stored here yet")
        damaged: list[Path] = []
        tables = {
            name: table
            for name in manifest.tables
            if (only is None or name in only)
            and (table := _read_table(folder, manifest, name, since_ns, damaged)) is not None
        }
        # A file that is missing because it has just been merged is no longer listed.
        if not damaged or not _was_unlisted(folder, damaged):
            return Snapshot(tables, damaged)


def latest_revisions(rows: pa.Table) -> pa.Table:
    numbered = pa.table({KEY: rows[KEY], "row": pa.array(range(len(rows)), pa.int64())})
    last = numbered.group_by(KEY, use_threads=False).aggregate([("row", "max")])
    return rows.take(last["row_max"].sort())


def _was_unlisted(folder: Path, paths: Sequence[Path]) -> bool:
    manifest = read_manifest(folder)
    listed = {folder / part.path for part in manifest.parts} if manifest else set()
    return any(path.name != SCHEMA_FILE and path not in listed for path in paths)


def _read_table(
    folder: Path, manifest: Manifest, name: str, since_ns: int, damaged: list[Path]
) -> ds.Dataset | None:
    def fragments(paths: Sequence[Path]) -> list[ds.Fragment]:
        found = []
        for path in paths:
            try:
                found.append(open_fragment(folder / path))
            except UNREADABLE:
                damaged.append(folder / path)
        return found

    columns = fragments([Path(name, SCHEMA_FILE)])
    times = instants(columns[0].physical_schema) if columns else []
    since_ns = since_ns if times else 0
    parts = [part for part in manifest.parts if part.table == name and part.until_ns >= since_ns]
    if not (added := columns + fragments([part.path for part in parts if not part.revised])):
        return None
    table = dataset_of(added)
    if since_ns:
        is_recent = ds.field(times[0]) >= since_ns
        for column in times[1:]:
            is_recent |= ds.field(column) >= since_ns
        table = table.filter(is_recent)
    if revised := fragments([part.path for part in parts if part.revised]):
        # Such a table has a row for each incident, so it fits in memory.
        rows = latest_revisions(dataset_of(revised).to_table())
        rows = rows.filter(pc.field(REVISED_NS) >= since_ns).drop_columns([KEY, REVISED_NS])
        whole = pa.concat_tables([table.to_table(), rows], promote_options="default")
        return ds.dataset(whole.sort_by(whole.column_names[0]))
    return table
