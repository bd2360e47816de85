"""Whether a folder can be a store for these tables, asked before anything starts."""

import os
from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from p4fabric_lab.errors import BadInputError
from p4fabric_lab.store.manifest import INSTANTS, MANIFEST, read_manifest
from p4fabric_lab.store.reader import read_store
from p4fabric_lab.store.writer import LOCK, UNFINISHED


def check_store_folder(folder: Path) -> None:
    """Refuses a folder that cannot be written to, or that holds something else."""
    try:
        existing = next(p for p in (folder, *folder.parents) if p.exists() or p.is_symlink())
        if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
            raise BadInputError(f"{existing} is not a folder that can be written to")
        ours = {LOCK, MANIFEST + UNFINISHED, "lost+found"}
        has_more = existing == folder and {path.name for path in folder.iterdir()} - ours
    except (OSError, ValueError) as error:
        raise BadInputError(f"{folder} cannot be read: {error}") from None
    if has_more and not read_manifest(folder):
        raise BadInputError(f"{folder} is not empty and is not a store; choose another folder")


def check_columns(folder: Path, schemas: Mapping[str, pa.Schema]) -> None:
    """Refuses tables that no query could read, by themselves or with the rows that are stored."""
    stored = read_store(folder, only=schemas).tables if read_manifest(folder) else {}
    for name, schema in schemas.items():
        former = {each.name: each.type for each in stored[name].schema} if name in stored else {}
        for column in _as_stored(schema):
            subject = f"the column {name}.{column.name} is of {column.type}"
            if column.name in INSTANTS and column.type != pa.int64():
                raise BadInputError(f"{subject}, and a store's times must be of int64")
            if (held := former.get(column.name, column.type)) != column.type:
                raise BadInputError(
                    f"{subject}, and {folder} holds it as {held}; give the column a new name"
                )


def _as_stored(schema: pa.Schema) -> pa.Schema:
    """Parquet lacks some of Arrow's types, and keeps the nearest."""
    file = pa.BufferOutputStream()
    pq.write_table(schema.empty_table(), file)
    return pq.read_schema(pa.BufferReader(file.getvalue()))
