"""`p4fabric query`: SQL over a result's tables."""

import csv
import json
import sys
from collections.abc import Iterator, Mapping, Sequence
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
_CSV_CELL = r"""if(regexp_matches({0}, '[",\r\n]'), '"' || replace({0}, '"', '""') || '"', {0})"""


def query_result(
    folder: Path, sql: str, output_format: str, limits: Mapping[str, str] = {}
) -> None:
    database = open_result(folder, limits, sql)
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


def _columns(relation: duckdb.DuckDBPyRelation, conversion: str) -> list[str]:
    """DuckDB turns each value into text, as it knows every type."""
    return [conversion.format(f"#{index + 1}") for index in range(len(relation.columns))]


def _lines(relation: duckdb.DuckDBPyRelation, line: str) -> Iterator[list[str]]:
    """Batches of the text that the expression `line` gives. A query that fails does so now."""
    table = relation.project(line).to_arrow_table()
    return (batch[0].to_pylist() for batch in table.to_batches(_BATCH_ROWS) if len(batch))


def _is_numeric(type_id: str) -> bool:
    return type_id.endswith(("int", "integer", "double", "float", "decimal"))


def _print_table(relation: duckdb.DuckDBPyRelation) -> None:
    cells = ", ".join(_columns(relation, "coalesce({}::VARCHAR, 'NULL')"))
    rows = relation.limit(_MAX_TABLE_ROWS + 1).project(cells).fetchall()
    kinds = zip(relation.columns, relation.types, strict=True)
    numeric = [name for name, kind in kinds if _is_numeric(kind.id)]
    print_grid(Grid(relation.columns, rows[:_MAX_TABLE_ROWS], numeric))
    if len(rows) > _MAX_TABLE_ROWS:
        note = f"note: only the first {_MAX_TABLE_ROWS:,} rows are shown; --format csv gives all"
        print_line(note, "yellow", stderr=True)


def _print_csv(relation: duckdb.DuckDBPyRelation) -> None:
    cells = ", ',', ".join(
        column if _is_numeric(kind.id) else _CSV_CELL.format(column)
        for column, kind in zip(_columns(relation, "{}::VARCHAR"), relation.types, strict=True)
    )
    batches = _lines(relation, f"concat({cells})")
    csv.writer(sys.stdout, lineterminator="\n").writerow(relation.columns)
    for lines in batches:
        # Readers skip a blank line, so a lone empty cell is quoted.
        print("\n".join(line or '""' for line in lines))


def _print_json(relation: duckdb.DuckDBPyRelation) -> None:
    keys = (duckdb.ConstantExpression(f"{json.dumps(k)}: ") for k in _distinct(relation.columns))
    values = _columns(relation, "coalesce(to_json({}), 'null')")
    members = ", ', ', ".join(f"{key}, {value}" for key, value in zip(keys, values, strict=True))
    batches = _lines(relation, f"concat('{{', {members}, '}}')")
    sys.stdout.write("[")
    for index, lines in enumerate(batches):
        sys.stdout.write((",\n " if index else "") + ",\n ".join(map(_strict, lines)))
    sys.stdout.write("]\n")


def _strict(row: str) -> str:
    """DuckDB writes NaN and Infinity, which JSON does not have. ASCII suits any terminal."""
    if row.isascii() and "NaN" not in row and "Infinity" not in row:
        return row
    return json.dumps(json.loads(row, parse_constant=lambda _: None))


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
