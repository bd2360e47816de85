"""store.json, which says which files hold each table."""

import json
from pathlib import Path
from typing import Annotated, Literal

import pyarrow as pa
from pydantic import BaseModel, Field, ValidationError

from p4fabric_lab.errors import BadInputError

MANIFEST = "store.json"
FORMAT_VERSION = 1
SCHEMA_FILE = "schema.parquet"  # has no rows, so that an empty table has columns
INSTANTS = ("time_ns", "until_ns", "start_ns", "end_ns")
# A part of revised rows has these too. Of the rows with one key, the last stands.
KEY, REVISED_NS = "_key", "_revised_ns"

TableName = Annotated[str, Field(pattern=r"^\w+$")]


class Part(BaseModel, frozen=True):
    """The rows of one table that were committed from `since_ns` to `until_ns`."""

    table: TableName
    number: int
    revised: bool
    since_ns: int
    until_ns: int
    rows: int
    size_bytes: int

    @property
    def path(self) -> Path:
        return part_path(self.table, self.number)


class Manifest(BaseModel, frozen=True):
    """`until_ns` is the time of the last commit. A table's parts are in the order of their rows."""

    format: Literal["p4fabric-store"]
    format_version: int
    until_ns: int | None
    next_epoch: int
    tables: tuple[TableName, ...]
    parts: tuple[Part, ...]

    @property
    def size_bytes(self) -> int:
        return sum(part.size_bytes for part in self.parts)


EMPTY = Manifest(
    format="p4fabric-store",
    format_version=FORMAT_VERSION,
    until_ns=None,
    next_epoch=0,
    tables=(),
    parts=(),
)


def part_path(table: str, number: int) -> Path:
    return Path(table, f"{number:012}.parquet")


def instants(schema: pa.Schema) -> list[str]:
    """The columns that hold a moment. A table without one describes the present."""
    return [name for name in INSTANTS if name in schema.names]


def read_manifest(folder: Path) -> Manifest | None:
    """None if the folder has none."""
    path = folder / MANIFEST
    try:
        value = json.loads(path.read_bytes())
        if (version := value["format_version"]) != FORMAT_VERSION:
            raise BadInputError(
                f"{path}: the format is version {version}, "
                f"and this p4fabric knows version {FORMAT_VERSION}"
            )
        return Manifest.model_validate(value)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise BadInputError(f"{path}: {error.strerror}") from None
    except (ValueError, ValidationError, TypeError, KeyError, RecursionError):
        raise BadInputError(f"{path}: this is damaged, or is not a store's manifest") from None
