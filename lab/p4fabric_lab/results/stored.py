"""Opens a result, or a daemon's store, for SQL. A sweep's has its runs' tables too, by `run`."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds

from p4fabric_lab.console import print_line
from p4fabric_lab.errors import BadInputError
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.folder import RUNS, SUMMARY, stored_summary, stored_tables
from p4fabric_lab.results.fragments import UNREADABLE, dataset_of, open_fragment
from p4fabric_lab.store.manifest import MANIFEST, read_manifest
from p4fabric_lab.store.reader import Snapshot, read_store

_RUN = pa.schema({"run": pa.string()})


def open_result(folder: Path, limits: Mapping[str, str] = {}, sql: str | None = None) -> Database:
    """Given the only `sql` that will be asked, it opens no more of a sweep than that can read."""
    if (summary := stored_summary(folder)) is not None:
        snapshot = _read_result(folder, summary.get(RUNS), sql)
    elif read_manifest(folder):
        snapshot = read_store(folder)
    else:
        raise BadInputError(
            f"{folder}: not a result; expected a folder with a run's {SUMMARY} "
            f"or a daemon's {MANIFEST}"
        )
    for path in snapshot.damaged:
        print_line(f"note: {path} is missing or damaged", "yellow", stderr=True)
    return Database(snapshot.tables, limits)


def _read_result(folder: Path, runs: object, sql: str | None) -> Snapshot:
    names = list(map(str, runs)) if isinstance(runs, list) else []
    folders = {None: folder} | {run: folder / RUNS / run for run in names}
    fragments: dict[str, list[ds.Fragment]] = defaultdict(list)
    labels, damaged = defaultdict(list), []
    for run, each in folders.items():
        for name, path in (stored_tables(each) or {}).items():
            if fragments[name] and not _may_read(sql, name):
                continue  # one file is enough to list the table
            label = None if run is None else ds.field("run") == run
            try:
                fragments[name] += [open_fragment(path, label)]
            except UNREADABLE:
                damaged.append(path)
            if run is not None:
                labels[name] = [_RUN]
    tables = {name: dataset_of(found, *labels[name]) for name, found in fragments.items() if found}
    return Snapshot(tables, damaged)


def _may_read(sql: str | None, table: str) -> bool:
    """DuckDB's `query` and `query_table` can read a table whose name is computed."""
    return sql is None or table.lower() in sql.lower() or "query" in sql.lower()
