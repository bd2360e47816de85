"""`p4fabric query`: SQL over a result's tables."""

import csv
import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

import duckdb

from p4fabric_lab.console import Grid, print_grid, print_line
from p4fabric_lab.errors import BadInputError
from p4fabric_lab.results.database import sql_problem
from p4fabric_lab.results.stored import open_result

_MAX_TABLE_ROWS = 1000
_BATCH_ROWS = 10_000
# DuckDB counts SHOW and DESCRIBE as SELECT, and PIVOT as MULTI.
_QUERIES = "SELECT", "EXPLAIN", "MULTI"

Cells = Sequence[str | None]


def query_result(
    folder: Path, sql: str, output_format: str, limits: Mapping[str, str] = {}
) -> None:
    database = open_result(folder, limits)
    try:
        statements = database.connection.extract_statements(sql)
        if not statements or statements[-1].type.name not in _QUERIES:
            raise BadInputError("SQL: a result is read-only, so give a query, such as a SELECT")
        relation = database.connection.sql(sql)
        {"table": _print_table, "csv": _print_csv, "json": _print_json}[output_format](relation)
    except duckdb.Error as error:
        message = sql_problem(error)
        if isinstance(error, duckdb.CatalogException):
            message += f" The tables are: {', '.join(database.names)}."
        raise BadInputError(message) from None


def _fetch(relation: duckdb.DuckDBPyRelation, conversion: str) -> Iterator[Cells]:
    """DuckDB turns each value into text, as it knows every type. A query that fails does so now."""
    columns = (conversion.format(f"#{index + 1}") for index in range(len(relation.columns)))
    as_text = relation.project(", ".join(columns)).to_arrow_table()
    return (
        row
        for batch in as_text.to_batches(_BATCH_ROWS)
        for row in zip(*(column.to_pylist() for column in batch.columns), strict=True)
    )


def _print_table(relation: duckdb.DuckDBPyRelation) -> None:
    cells = _fetch(relation.limit(_MAX_TABLE_ROWS + 1), "coalesce({}::VARCHAR, 'NULL')")
    rows = [list(map(str, row)) for row in islice(cells, _MAX_TABLE_ROWS)]
    numeric = [
        name
        for name, kind in zip(relation.columns, relation.types, strict=True)
        if kind.id.endswith(("int", "integer", "double", "float", "decimal"))
    ]
    print_grid(Grid(relation.columns, rows, numeric))
    if next(cells, None):
        note = f"note: only the first {_MAX_TABLE_ROWS:,} rows are shown; --format csv gives all"
        print_line(note, "yellow", stderr=True)


def _print_csv(relation: duckdb.DuckDBPyRelation) -> None:
    rows = _fetch(relation, "{}::VARCHAR")
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(relation.columns)
    writer.writerows(rows)


def _print_json(relation: duckdb.DuckDBPyRelation) -> None:
    rows = _fetch(relation, "to_json({})")
    keys = _distinct(relation.columns)
    # DuckDB writes NaN and Infinity, which JSON does not have.
    decode = json.JSONDecoder(parse_constant=lambda _: None).decode
    sys.stdout.write("[")
    for index, row in enumerate(rows):
        values = decode(f"[{','.join(cell or 'null' for cell in row)}]")
        sys.stdout.write(
            (",\n " if index else "") + json.dumps(dict(zip(keys, values, strict=True)))
        )
    sys.stdout.write("]\n")


def _distinct(names: Sequence[str]) -> list[str]:
    """A join may repeat a column's name, which an object cannot."""
    keys: list[str] = []
    for name in names:
        key, copies = name, 0
        while key in keys or (copies and key in names):
            copies += 1
            key = f"{name}_{copies}"
        keys.append(key)
    return keys
