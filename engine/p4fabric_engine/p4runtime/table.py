"""One table as a client sees it: the rules for writing its entries, and reading them back."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from finsy.proto import p4r

from p4fabric_engine.p4runtime.counters import decode_counts
from p4fabric_engine.p4runtime.errors import already_exists, denied, exhausted, invalid, not_found
from p4fabric_engine.p4runtime.idle_timeouts import IdleTimeouts
from p4fabric_engine.p4runtime.meters import decode_rates, encode_rates, refuse_colour_counts
from p4fabric_engine.p4runtime.profiles import Profile
from p4fabric_engine.p4runtime.schema import EntryKey, TableSchema
from p4fabric_engine.p4runtime.store import DELETE, INSERT, MODIFY, Change
from p4fabric_engine.switch.calls import ActionCall
from p4fabric_engine.switch.externs import MeterRates, configure_meter
from p4fabric_engine.switch.loaded_program import LoadedProgram
from p4fabric_engine.switch.tables import Action, Table, TableEntry


class _Notes(NamedTuple):
    """What a client can read of an entry, and the switch does not hold."""

    metadata: bytes = b""
    controller_metadata: int = 0
    idle_timeout_ns: int = 0
    profile_action: p4r.TableAction | None = None


class _Contents(NamedTuple):
    """All but the key of an update, checked."""

    action: Action | None
    notes: _Notes
    counts: tuple[int, int] | None
    rates: MeterRates | None


_NO_NOTES = _Notes()
_DEFAULT_KEY: EntryKey = ((), 0)


class ClientTable:
    def __init__(
        self,
        schema: TableSchema,
        loaded: LoadedProgram,
        profile: Profile | None,
        idle: IdleTimeouts,
    ) -> None:
        self.schema, self._loaded, self._profile, self._idle = schema, loaded, profile, idle
        self._notes: dict[TableEntry, _Notes] = {}
        if schema.has_timeouts:
            for entry in self._table.entries.values():
                idle.mark_fresh(entry)

    @cached_property
    def _opened(self) -> tuple[Table, dict[EntryKey, Action | None]]:
        """The table, which most switches never need, and the entries that it began with."""
        table = self._loaded.table(self.schema.name)
        return table, {key: entry.action for key, entry in table.entries.items()}

    @property
    def _table(self) -> Table:
        return self._opened[0]

    @property
    def _initial(self) -> dict[EntryKey, Action | None]:
        return self._opened[1]

    def write(self, change: Change, message: p4r.TableEntry) -> None:
        if message.is_const and change != DELETE:
            raise invalid("only the switch sets is_const")
        if message.is_default_action:
            self._write_default(change, message)
        elif self.schema.is_const and (change != MODIFY or message.HasField("action")):
            raise denied(f"the entries of {self.schema.name} are constant")
        elif change == INSERT:
            self._insert(message)
        elif change == MODIFY:
            entry = self.find(message)
            contents = self._decode(message, entry)
            entry.set_action(contents.action)
            self._apply(entry, contents)
        else:
            entry = self.find(message)
            self._set_notes(entry, _NO_NOTES)
            self._table.delete(entry.match, entry.priority)

    def insert_all(self, rows: Sequence[tuple[EntryKey, ActionCall]]) -> bool:
        """Entries with nothing else to them. If one would be refused, none is inserted."""
        table, keys = self._table, dict(rows).keys()
        are_new = len(keys) == len(rows) and table.entries.keys().isdisjoint(keys)
        if not are_new or len(table.entries) + len(rows) > self.schema.size:
            return False
        table.insert_all(rows)
        return True

    def find(self, message: p4r.TableEntry) -> TableEntry:
        if message.is_default_action:
            if message.match or message.priority:
                raise invalid("the default entry has no match and no priority")
            return self._table.default
        entry = self._table.entries.get(self.schema.decode_key(message))
        if entry is None:
            raise not_found(f"{self.schema.name} has no entry with this match and priority")
        return entry

    def select(self, query: p4r.TableEntry) -> list[TableEntry]:
        """The entries that pass each of a read's filters."""
        entries: Iterable[TableEntry] = self._table.entries.values()
        if query.is_default_action:
            entries = [self.find(query)]
        elif query.match:
            match = self.schema.key.decode(query.match)
            if query.priority or not self._table.spec.has_priorities:
                entry = self._table.entries.get((match, query.priority))
                entries = [entry] if entry else []
            else:
                entries = [entry for entry in entries if entry.match == match]
        return [entry for entry in entries if self._passes(entry, query)]

    def read(self, query: p4r.TableEntry) -> Iterator[p4r.Entity]:
        schema = self.schema
        refuse_colour_counts(query.HasField("meter_counter_data"))
        if query.table_id:
            self._check_timeouts(query)
        for entry in self.select(query):
            entity = p4r.Entity()
            message = entity.table_entry
            self._encode(entry, message)
            if schema.has_counter and query.HasField("counter_data"):
                encode_counts(entry, message.counter_data)
            if schema.has_meter and query.HasField("meter_config"):
                encode_rates(entry.record.meter, message.meter_config)
            if schema.has_timeouts and query.HasField("time_since_last_hit"):
                message.time_since_last_hit.elapsed_ns = self._idle.idle_ns(entry)
            yield entity

    def changes(self) -> Iterator[p4r.Update]:
        """How the entries differ from those that the program starts with."""
        table = self._table
        for key in self._initial:
            if key not in table.entries:
                update = p4r.Update(type=DELETE)
                update.entity.table_entry.table_id = self.schema.id
                update.entity.table_entry.priority = key[1]
                self.schema.key.encode(key[0], update.entity.table_entry.match)
                yield update
        initial = self._initial | {_DEFAULT_KEY: table.initial_action}
        for key, entry in (table.entries | {_DEFAULT_KEY: table.default}).items():
            if key not in initial or entry.action != initial[key] or entry in self._notes:
                update = p4r.Update(type=MODIFY if key in initial else INSERT)
                self._encode(entry, update.entity.table_entry)
                if not update.entity.table_entry.is_const:
                    yield update

    def encode_key(self, entry: TableEntry, message: p4r.TableEntry) -> None:
        message.table_id, message.priority = self.schema.id, entry.priority
        message.is_default_action = entry is self._table.default
        self.schema.key.encode(entry.match, message.match)

    def _insert(self, message: p4r.TableEntry) -> None:
        key, entries = self.schema.decode_key(message), self._table.entries
        contents = self._decode(message, None)
        if key in entries:
            raise already_exists(f"{self.schema.name} has an entry with this match and priority")
        if len(entries) >= self.schema.size:
            raise exhausted(f"{self.schema.name} is full, with {len(entries)} entries")
        entry = self._table.insert(*key, contents.action)
        if self.schema.has_timeouts:
            self._idle.mark_fresh(entry)
        self._apply(entry, contents)

    def _write_default(self, change: Change, message: p4r.TableEntry) -> None:
        if change != MODIFY:
            raise invalid("the default entry can be modified, but not inserted or deleted")
        entry = self.find(message)
        if self.schema.has_const_default:
            raise denied(f"the default action of {self.schema.name} is constant")
        contents = self._decode(message, entry)
        if not message.HasField("action"):
            counts = (0, 0) if self.schema.has_counter else None
            contents = _Contents(self._table.initial_action, _NO_NOTES, counts, None)
        self._table.set_default(contents.action)
        self._apply(entry, contents)

    def _decode(self, message: p4r.TableEntry, former: TableEntry | None) -> _Contents:
        schema = self.schema
        profile_action = counts = rates = None
        action: Action | None
        if former and not message.HasField("action"):
            action = former.action
            profile_action = self._notes.get(former, _NO_NOTES).profile_action
        elif self._profile:
            profile_action = p4r.TableAction()
            profile_action.CopyFrom(message.action)
            action = self._profile.resolve(profile_action)
        elif (given := message.action).HasField("action"):
            action = schema.actions.decode(given.action, as_default=message.is_default_action)
        else:
            raise invalid(f"an entry of {schema.name} needs an action of its own")
        if message.HasField("counter_data"):
            self.require_counter()
            counts = decode_counts(message.counter_data)
        if message.HasField("meter_config"):
            self.require_meter()
            rates = decode_rates(message.meter_config)
        refuse_colour_counts(message.HasField("meter_counter_data"))
        if message.HasField("time_since_last_hit"):
            raise invalid("time_since_last_hit cannot be written")
        if timeout_ns := message.idle_timeout_ns:
            self._check_timeouts(message)
            if timeout_ns < 0 or schema.is_const:
                raise invalid(f"{timeout_ns} ns is no time-out for an entry of {schema.name}")
        notes = _Notes(message.metadata, message.controller_metadata, timeout_ns, profile_action)
        return _Contents(action, notes, counts, rates)

    def require_counter(self) -> None:
        if not self.schema.has_counter:
            raise invalid(f"{self.schema.name} has no direct counter")

    def require_meter(self) -> None:
        if not self.schema.has_meter:
            raise invalid(f"{self.schema.name} has no direct meter")

    def _check_timeouts(self, message: p4r.TableEntry) -> None:
        if message.idle_timeout_ns or message.HasField("time_since_last_hit"):
            if not self.schema.has_timeouts:
                raise invalid(f"{self.schema.name} has no idle time-outs")
            if message.is_default_action:
                raise invalid("the default entry has no idle time-out")

    def _apply(self, entry: TableEntry, contents: _Contents) -> None:
        if contents.counts:
            set_counts(entry, contents.counts)
        if self.schema.has_meter:
            configure_meter(entry.record.meter, contents.rates)
        if contents.notes != _NO_NOTES or entry in self._notes:
            self._set_notes(entry, contents.notes)

    def _set_notes(self, entry: TableEntry, notes: _Notes) -> None:
        former = self._notes.pop(entry, _NO_NOTES)
        if notes != _NO_NOTES:
            self._notes[entry] = notes
        for action, step in ((former.profile_action, -1), (notes.profile_action, 1)):
            if self._profile and action is not None:
                self._profile.count_user(action, step)
        self._idle.forget(entry)
        if notes.idle_timeout_ns:
            report = p4r.TableEntry()
            self._encode(entry, report)
            report.ClearField("action")
            self._idle.watch(entry, report)

    def _encode(self, entry: TableEntry, message: p4r.TableEntry) -> None:
        schema = self.schema
        self.encode_key(entry, message)
        message.is_const = (
            schema.has_const_default if message.is_default_action else schema.is_const
        )
        notes = self._notes.get(entry, _NO_NOTES)
        message.metadata, message.controller_metadata = notes.metadata, notes.controller_metadata
        message.idle_timeout_ns = notes.idle_timeout_ns
        if notes.profile_action is not None:
            message.action.CopyFrom(notes.profile_action)
        else:
            call = entry.action if isinstance(entry.action, ActionCall) else ActionCall("NoAction")
            schema.actions.encode(call, message.action.action)

    def _passes(self, entry: TableEntry, query: p4r.TableEntry) -> bool:
        notes, call = self._notes.get(entry, _NO_NOTES), entry.action
        action = isinstance(call, ActionCall) and self.schema.actions.by_name.get(call.name)
        return (
            query.priority in (0, entry.priority)
            and query.action.action.action_id in (0, action and action.id)
            and query.metadata in (b"", notes.metadata)
            and query.controller_metadata in (0, notes.controller_metadata)
        )


def set_counts(entry: TableEntry, counts: tuple[int, int]) -> None:
    counter = entry.record.counter
    counter.packets, counter.bytes = counts


def encode_counts(entry: TableEntry, data: p4r.CounterData) -> None:
    counter = entry.record.counter
    data.packet_count, data.byte_count = counter.packets, counter.bytes
