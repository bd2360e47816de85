"""SQL over the recent rows of a store, within limits that suit a daemon."""

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import pyarrow as pa
from duckdb import ColumnExpression, ConstantExpression, Expression

from p4fabric_lab.results.database import Database
from p4fabric_lab.store.manifest import INSTANTS
from p4fabric_lab.store.reader import read_store

_LIMITS = {"memory_limit": "256MB", "threads": "1"}
_MAX_HELD_ROWS = 100_000


@contextmanager
def recent(
    folder: Path, since_ns: int, only: Collection[str] | None = None, origin_ns: int = 0
) -> Iterator[Database]:
    """Its times count from `origin_ns`."""

    def shifted(name: str) -> Expression:
        column = ColumnExpression(name)
        return (column - ConstantExpression(origin_ns)).alias(name) if name in INSTANTS else column

    database = Database({}, _LIMITS)
    with closing(database.connection) as connection:
        for name, table in read_store(folder, since_ns, only).tables.items():
            # Reading many small files once is quicker than doing so for each query.
            if table.count_rows(use_threads=False) <= _MAX_HELD_ROWS:
                table = table.to_table(use_threads=False)
            database.add(
                name, connection.from_arrow(table).select(*map(shifted, table.schema.names))
            )
        yield database
    pa.default_memory_pool().release_unused()
