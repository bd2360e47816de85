"""Opens a result on disk for SQL. A sweep's has its runs' tables too, with a column `run`."""

import os
from collections import defaultdict
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds

from p4fabric_lab.console import print_line
from p4fabric_lab.errors import BadInputError
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.folder import RUNS, SUMMARY, stored_summary, stored_tables

_RUN = pa.schema({"run": pa.string()})


def open_result(folder: Path) -> Database:
    summary = stored_summary(folder)
    if summary is None:
        raise BadInputError(f"{folder}: not a result; expected a folder with a run's {SUMMARY}")
    runs = summary[RUNS] if isinstance(summary.get(RUNS), list) else []
    folders = {None: folder} | {str(run): folder / RUNS / str(run) for run in runs}
    parquet = ds.ParquetFileFormat()
    fragments, schemas = defaultdict(list), defaultdict(list)
    for run, each in folders.items():
        for name, path in (stored_tables(each) or {}).items():
            label = None if run is None else ds.field("run") == run
            try:
                # Opened here, since DuckDB would take a folder's name for a pattern.
                with pa.memory_map(os.fsencode(path)) as file:
                    fragment = parquet.make_fragment(file.read_buffer(), None, label)
                schema = fragment.physical_schema
            except (OSError, pa.ArrowException):
                print_line(f"note: {path} is missing or damaged", "yellow", stderr=True)
                continue
            fragments[name].append(fragment)
            schemas[name].append(schema if run is None else pa.unify_schemas([_RUN, schema]))
    return Database(
        {
            name: ds.FileSystemDataset(found, pa.unify_schemas(schemas[name]), parquet)
            for name, found in fragments.items()
        }
    )
