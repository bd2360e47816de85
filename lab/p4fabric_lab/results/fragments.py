"""Parquet files as tables that are read only as far as a query needs."""

import os
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds

UNREADABLE = OSError, pa.ArrowException

_PARQUET = ds.ParquetFileFormat()


def open_fragment(path: Path, label: ds.Expression | None = None) -> ds.Fragment:
    """It stays readable if the file is deleted. Raises one of `UNREADABLE`."""
    # Opened here, since DuckDB would take a folder's name for a pattern.
    with pa.memory_map(os.fsencode(path)) as file:
        fragment = _PARQUET.make_fragment(file.read_buffer(), None, label)
    fragment.ensure_complete_metadata()
    return fragment


def dataset_of(fragments: Sequence[ds.Fragment], *labels: pa.Schema) -> ds.Dataset:
    """A column that a file lacks is null there."""
    schema = pa.unify_schemas([*labels, *(fragment.physical_schema for fragment in fragments)])
    return ds.FileSystemDataset(fragments, schema, _PARQUET)
