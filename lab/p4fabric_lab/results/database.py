"""SQL over Arrow tables, in a DuckDB that can reach nothing else."""

from bisect import insort
from collections.abc import Mapping
from typing import Any

import duckdb

Row = dict[str, Any]


def sql_problem(error: Exception) -> str:
    """On one line, and without DuckDB's copy of the query."""
    lines = str(error).partition("\nLINE ")[0].split("\n")
    return f"SQL: {' '.join(filter(None, map(str.strip, lines)))}"


class Database:
    def __init__(self, tables: Mapping[str, object], limits: Mapping[str, str] = {}) -> None:
        """`limits` are DuckDB's settings."""
        self.connection = duckdb.connect(config={**limits})
        # With no access to files, no query can change a result or write beside it.
        self.connection.execute("""
            SET enable_progress_bar = false;
            SET temp_directory = '';
            SET enable_external_access = false;
            SET lock_configuration = true""")
        self.names: list[str] = []
        for name, table in tables.items():
            self.add(name, table)

    def add(self, name: str, table: object) -> None:
        self.connection.register(name, table)
        insort(self.names, name)

    def rows(self, sql: str) -> list[Row]:
        cursor = self.connection.execute(sql)
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]

    def row(self, sql: str) -> Row:
        [row] = self.rows(sql)
        return row
