"""The entities that reach tables: their entries, and the entries' direct counters and meters."""

from collections.abc import Iterator

from finsy.proto import p4r

from p4fabric_engine.p4runtime.counters import decode_counts
from p4fabric_engine.p4runtime.errors import invalid
from p4fabric_engine.p4runtime.meters import decode_rates, encode_rates, refuse_colour_counts
from p4fabric_engine.p4runtime.store import MODIFY, Change, Objects, as_updates, require_modify
from p4fabric_engine.p4runtime.table import ClientTable, encode_counts, set_counts
from p4fabric_engine.switch.externs import configure_meter
from p4fabric_engine.switch.tables import TableEntry

_ALL_ENTRIES = (p4r.TableEntry(), p4r.TableEntry(is_default_action=True))


class TableEntries:
    def __init__(self, tables: Objects[ClientTable]) -> None:
        self._tables = tables

    def write(self, change: Change, message: p4r.TableEntry) -> None:
        self._tables[message.table_id].write(change, message)

    def read(self, query: p4r.TableEntry) -> Iterator[p4r.Entity]:
        for table in _select_tables(self._tables, query):
            yield from table.read(query)

    def changes(self) -> Iterator[p4r.Update]:
        for table in self._tables.values():
            yield from table.changes()


class DirectCounters:
    def __init__(self, tables: Objects[ClientTable]) -> None:
        self._tables = tables

    def write(self, change: Change, message: p4r.DirectCounterEntry) -> None:
        require_modify(change, "direct counter")
        table = self._tables[message.table_entry.table_id]
        table.require_counter()
        entry = table.find(message.table_entry)
        if message.HasField("data"):
            set_counts(entry, decode_counts(message.data))

    def read(self, query: p4r.DirectCounterEntry) -> Iterator[p4r.Entity]:
        for table in _select_tables(self._tables, query.table_entry):
            if table.schema.has_counter or query.table_entry.table_id:
                table.require_counter()
                for entry in _select_entries(table, query.table_entry):
                    entity = p4r.Entity()
                    table.encode_key(entry, entity.direct_counter_entry.table_entry)
                    encode_counts(entry, entity.direct_counter_entry.data)
                    yield entity

    def changes(self) -> Iterator[p4r.Update]:
        for key in _ALL_ENTRIES:
            found = self.read(p4r.DirectCounterEntry(table_entry=key))
            yield from as_updates(
                MODIFY, (e for e in found if e.direct_counter_entry.data.ByteSize())
            )


class DirectMeters:
    def __init__(self, tables: Objects[ClientTable]) -> None:
        self._tables = tables

    def write(self, change: Change, message: p4r.DirectMeterEntry) -> None:
        require_modify(change, "direct meter")
        refuse_colour_counts(message.HasField("counter_data"))
        table = self._tables[message.table_entry.table_id]
        table.require_meter()
        meter = table.find(message.table_entry).record.meter
        configure_meter(meter, decode_rates(message.config) if message.HasField("config") else None)

    def read(self, query: p4r.DirectMeterEntry) -> Iterator[p4r.Entity]:
        refuse_colour_counts(query.HasField("counter_data"))
        for table in _select_tables(self._tables, query.table_entry):
            if table.schema.has_meter or query.table_entry.table_id:
                table.require_meter()
                for entry in _select_entries(table, query.table_entry):
                    entity = p4r.Entity()
                    table.encode_key(entry, entity.direct_meter_entry.table_entry)
                    encode_rates(entry.record.meter, entity.direct_meter_entry.config)
                    yield entity

    def changes(self) -> Iterator[p4r.Update]:
        for key in _ALL_ENTRIES:
            found = self.read(p4r.DirectMeterEntry(table_entry=key))
            yield from as_updates(
                MODIFY, (e for e in found if e.direct_meter_entry.HasField("config"))
            )


def _select_tables(tables: Objects[ClientTable], query: p4r.TableEntry) -> list[ClientTable]:
    if query.match and not query.table_id:
        raise invalid("a match needs the id of its table")
    return [table for _, table in tables.select(query.table_id)]


def _select_entries(table: ClientTable, query: p4r.TableEntry) -> list[TableEntry]:
    """Unlike a read of the entry itself, a read of a missing entry's resource is an error."""
    return [table.find(query)] if query.match else table.select(query)
