"""SQL over the recent rows of a store, within limits that suit a daemon."""

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from threading import Event, Thread

import pyarrow as pa
from duckdb import ColumnExpression, ConstantExpression, DuckDBPyConnection, Expression

from p4fabric_lab.results.database import Database
from p4fabric_lab.store.manifest import INSTANTS
from p4fabric_lab.store.reader import read_store

_LIMITS = {"memory_limit": "256MB", "threads": "1"}
_MAX_HELD_ROWS = 100_000
_TIMEOUT_S = 15


@contextmanager
def recent(
    folder: Path, since_ns: int, only: Collection[str] | None = None, origin_ns: int = 0
) -> Iterator[Database]:
    """Its times count from `origin_ns`."""

    def shifted(name: str) -> Expression:
        column = ColumnExpression(name)
        return (column - ConstantExpression(origin_ns)).alias(name) if name in INSTANTS else column

    database = Database({}, _LIMITS)
    with closing(database.connection) as connection, _time_limit(connection):
        for name, table in read_store(folder, since_ns, only).tables.items():
            # Reading many small files once is quicker than doing so for each query.
            if len(held := table.head(_MAX_HELD_ROWS, use_threads=False)) < _MAX_HELD_ROWS:
                table = held
            if origin_ns and len(held):
                table = connection.from_arrow(table).select(*map(shifted, table.schema.names))
            database.add(name, table)
        yield database
    pa.default_memory_pool().release_unused()


@contextmanager
def _time_limit(connection: DuckDBPyConnection) -> Iterator[None]:
    """Once the time is up, each query that is not quick fails."""

    def watch() -> None:
        is_over = over.wait(_TIMEOUT_S)
        while not is_over:
            connection.interrupt()
            is_over = over.wait(0.2)

    over, watcher = Event(), Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        over.set()
        watcher.join()
