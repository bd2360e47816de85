"""SQL over Arrow tables, in a DuckDB that can reach nothing else."""

from collections.abc import Mapping
from typing import Any

import duckdb

Row = dict[str, Any]


class Database:
    def __init__(self, tables: Mapping[str, object]) -> None:
        self.connection = duckdb.connect()
        # With no access to files, no query can change a result or write beside it.
        self.connection.execute("""
            SET enable_progress_bar = false;
            SET temp_directory = '';
            SET enable_external_access = false;
            SET lock_configuration = true""")
        self.names = sorted(tables)
        for name, table in tables.items():
            self.connection.register(name, table)

    def rows(self, sql: str) -> list[Row]:
        cursor = self.connection.execute(sql)
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]

    def row(self, sql: str) -> Row:
        [row] = self.rows(sql)
        return row
