"""The tables that the controller fills. Times count from the moment it was started."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

import pyarrow as pa

FLOW_FIELDS = [
    ("src_ip", pa.string()),
    ("dst_ip", pa.string()),
    ("proto", pa.int64()),
    ("src_port", pa.int64()),
    ("dst_port", pa.int64()),
]

SCHEMAS: dict[str, pa.Schema] = {
    # time_ns is when the packet entered the last switch that saw it.
    "losses": pa.schema(
        [
            ("time_ns", pa.int64()),
            ("upstream", pa.string()),
            ("downstream", pa.string()),
            *FLOW_FIELDS,
            ("ip_id", pa.int64()),
            ("cause", pa.string()),
            ("tcp_syn", pa.bool_()),
            ("time_error_ns", pa.int64()),  # with Sundial
        ]
    ),
    "flow_counts": pa.schema(
        [
            ("epoch", pa.int64()),
            ("switch", pa.string()),
            *FLOW_FIELDS,
            ("packets", pa.int64()),
            ("exact", pa.bool_()),
            ("start_ns", pa.int64()),
            ("end_ns", pa.int64()),
        ]
    ),
    # kind is a cause of loss, or link_down, link_up, switch_down or switch_up.
    "findings": pa.schema(
        [
            ("time_ns", pa.int64()),
            ("kind", pa.string()),
            ("place", pa.string()),
            ("detail", pa.string()),
        ]
    ),
    # What is missing from `table_name`. The reason is "unreachable" (a switch did not answer),
    # "undecoded" (a sketch did not decode in full), "behind" (there was no time to decode it) or
    # "queued" (a port was still paused at the end). `packets` is null if their number is unknown.
    "gaps": pa.schema(
        [
            ("time_ns", pa.int64()),
            ("until_ns", pa.int64()),
            ("table_name", pa.string()),
            ("place", pa.string()),
            ("reason", pa.string()),
            ("packets", pa.int64()),
        ]
    ),
    # Packets that a switch's program dropped on purpose, over the whole run.
    "drops": pa.schema([("switch", pa.string()), ("reason", pa.string()), ("packets", pa.int64())]),
}


@dataclass(frozen=True)
class NewRows:
    """Each of `revised` takes the place of any earlier row with its key."""

    schema: pa.Schema
    batches: list[pa.RecordBatch]
    revised: dict[Hashable, object] = field(default_factory=dict)


class Recorder:
    """Gathers rows, one at a time or by the column."""

    def __init__(self, *more_schemas: Mapping[str, pa.Schema]) -> None:
        self._schemas = {
            n: schema for each in (SCHEMAS, *more_schemas) for n, schema in each.items()
        }
        self._batches: dict[str, list[pa.RecordBatch]] = {name: [] for name in self._schemas}
        self._revised: dict[str, dict[Hashable, object]] = {name: {} for name in self._schemas}
        self.lag_ns = 0

    def expect_lag(self, lag_ns: int) -> None:
        """Rows come this long after what they tell of, so a crash leaves a gap from before it."""
        self.lag_ns = max(self.lag_ns, lag_ns)

    def revise(self, table: str, key: Hashable, /, **row: object) -> None:
        """Add a row, in place of the last that was given the same key.

        A daemon stores the key's `repr`, so that must tell it from every other.
        """
        self._revised[table][key] = row

    def add(self, table: str, /, **row: object) -> None:
        self.extend(table, {column: [value] for column, value in row.items()})

    def extend(self, table: str, columns: Mapping[str, object]) -> None:
        self._batches[table].append(pa.RecordBatch.from_pydict(columns, self._schemas[table]))

    def drain(self) -> dict[str, NewRows]:
        """Hand over what every table has gathered, and forget it."""
        rows = {
            name: NewRows(schema, self._batches[name], self._revised[name])
            for name, schema in self._schemas.items()
        }
        self._batches = {name: [] for name in rows}
        self._revised = {name: {} for name in rows}
        return rows

    def take_over(self, other: "Recorder") -> None:
        for name, rows in other.drain().items():
            self._batches[name] += rows.batches
            self._revised[name] |= rows.revised

    def tables(self) -> dict[str, pa.Table]:
        """Every table, in the order of its first column."""
        return {name: self._table(name, schema) for name, schema in self._schemas.items()}

    def _table(self, name: str, schema: pa.Schema) -> pa.Table:
        revised = pa.RecordBatch.from_pylist(list(self._revised[name].values()), schema)
        return pa.Table.from_batches([*self._batches[name], revised]).sort_by(schema.names[0])
