"""Everything that a client can write and read while one program is loaded."""

from collections.abc import Iterator, Sequence
from typing import Any

from finsy.proto import p4r

from p4fabric_engine.network.network import Network
from p4fabric_engine.p4runtime.counters import Counters
from p4fabric_engine.p4runtime.digests import Digests
from p4fabric_engine.p4runtime.errors import RpcError, batch_error, invalid
from p4fabric_engine.p4runtime.idle_timeouts import IdleTimeouts
from p4fabric_engine.p4runtime.insertions import shared_insertions
from p4fabric_engine.p4runtime.meters import Meters
from p4fabric_engine.p4runtime.profiles import Groups, Members, Profile
from p4fabric_engine.p4runtime.registers import Registers, RegisterSlices
from p4fabric_engine.p4runtime.replication import Replication
from p4fabric_engine.p4runtime.schema import Schema
from p4fabric_engine.p4runtime.store import DELETE, INSERT, MODIFY, Notify, Objects, Store
from p4fabric_engine.p4runtime.table import ClientTable
from p4fabric_engine.p4runtime.table_entries import DirectCounters, DirectMeters, TableEntries
from p4fabric_engine.p4runtime.value_sets import ValueSets
from p4fabric_engine.switch.switch import Switch


class ForwardingState:
    """To make one is to load its program on the switch, in place of all that was there."""

    def __init__(
        self, schema: Schema, cookie: int | None, network: Network, switch: Switch, notify: Notify
    ) -> None:
        self.schema, self.cookie = schema, cookie
        loaded = switch.load(schema.bmv2_json)
        self.digests = Digests(schema, network, notify)
        self._idle = IdleTimeouts(network, notify)
        profiles = Objects(
            "action profile",
            ((key, Profile(each, switch)) for key, each in schema.profiles.items()),
        )
        self._insertions = shared_insertions(schema)
        tables = self._tables = Objects[ClientTable]("table", ())
        for key, each in schema.tables.items():
            profile = profiles.get(each.profile_id)
            tables[key] = ClientTable(each, loaded, profile, self._idle)
        # By their names in `Entity`. Each depends only on those before it.
        self._stores: dict[str, Store] = {
            "packet_replication_engine_entry": Replication(switch),
            "action_profile_member": Members(profiles),
            "action_profile_group": Groups(profiles),
            "table_entry": TableEntries(tables),
            "direct_counter_entry": DirectCounters(tables),
            "direct_meter_entry": DirectMeters(tables),
            "counter_entry": Counters(schema, loaded),
            "meter_entry": Meters(schema, loaded),
            "register_entry": Registers(schema, loaded),
            "extern_entry": RegisterSlices(schema, loaded),
            "value_set_entry": ValueSets(schema, loaded),
            "digest_entry": self.digests,
        }

    def write(self, updates: Sequence[p4r.Update]) -> None:
        failures: dict[int, RpcError] = {}
        for indexes, table, rows in self._insertions.runs(updates):
            if table and self._tables[table.id].insert_all(rows):
                continue
            for index in indexes:
                try:
                    self._write(updates[index])
                except RpcError as error:
                    failures[index] = error
        if failures:
            raise batch_error(len(updates), failures)

    def _write(self, update: p4r.Update) -> None:
        if update.type not in (INSERT, MODIFY, DELETE):
            raise invalid("the update is not an INSERT, a MODIFY or a DELETE")
        store, message = self._open(update.entity)
        store.write(update.type, message)

    def read(self, queries: Sequence[p4r.Entity]) -> list[p4r.Entity]:
        found: list[p4r.Entity] = []
        failures: dict[int, RpcError] = {}
        for index, query in enumerate(queries):
            try:
                store, message = self._open(query)
                found += list(store.read(message))
            except RpcError as error:
                failures[index] = error
        if failures:
            raise batch_error(len(queries), failures, found)
        return found

    def changes(self) -> Iterator[p4r.Update]:
        for store in self._stores.values():
            yield from store.changes()

    def close(self) -> None:
        """Stop every timer."""
        self.digests.close()
        self._idle.close()

    def _open(self, entity: p4r.Entity) -> tuple[Store, Any]:
        kind = entity.WhichOneof("entity")
        if kind is None:
            raise invalid("the entity is empty")
        return self._stores[kind], getattr(entity, kind)
