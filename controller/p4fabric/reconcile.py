"""The difference between the entries that a switch should hold and those that it does.

Entries are compared by value, since a switch may pad numbers and order fields as it likes.
"""

from collections.abc import Collection, Hashable, Iterable
from functools import lru_cache
from typing import NamedTuple

from finsy.proto import p4i, p4r

from p4fabric.entries import Entry, Match, Prefix, Range, Ternary
from p4fabric.pipeline import Pipeline


def _holds_entries(table: p4i.Table) -> bool:
    """Of ours: those that the program or an action profile supplies are left alone."""
    is_foreign = table.is_const_table or table.has_initial_entries or table.implementation_id
    return bool(table.match_fields) and not is_foreign


def queries(pipeline: Pipeline, table_ids: Collection[int]) -> list[p4r.Entity]:
    """Reads for all that a controller can have written to these tables."""
    return [query for table_id in table_ids for query in _queries(pipeline, table_id)]


@lru_cache(1024)
def _queries(pipeline: Pipeline, table_id: int) -> list[p4r.Entity]:
    table, wanted = pipeline.tables[table_id], []
    if table.match_fields and not table.is_const_table:
        wanted.append(p4r.TableEntry(table_id=table_id))
    if not (table.const_default_action_id or table.implementation_id):
        wanted.append(p4r.TableEntry(table_id=table_id, is_default_action=True))
    return [p4r.Entity(table_entry=entry) for entry in wanted]


def _field(match: p4r.FieldMatch) -> tuple[int, Match]:
    number = int.from_bytes
    match match.WhichOneof("field_match_type"):
        case "lpm":
            return match.field_id, Prefix(number(match.lpm.value), match.lpm.prefix_len)
        case "ternary":
            return match.field_id, Ternary(number(match.ternary.value), number(match.ternary.mask))
        case "range":
            return match.field_id, Range(number(match.range.low), number(match.range.high))
        case "optional":
            return match.field_id, number(match.optional.value)
    return match.field_id, number(match.exact.value)


def match_by_name(pipeline: Pipeline, entry: p4r.TableEntry) -> dict[str, Match]:
    names = {field.id: field.name for field in pipeline.tables[entry.table_id].match_fields}
    return {names[field]: value for field, value in map(_field, entry.match) if field in names}


def describe(pipeline: Pipeline, update: p4r.Update) -> str:
    entry = update.entity.table_entry
    key = "default" if entry.is_default_action else list(match_by_name(pipeline, entry).items())
    table = pipeline.tables[entry.table_id].preamble.name
    return f"{p4r.Update.Type.Name(update.type)} {table} {key}"


def _key(entry: p4r.TableEntry) -> Hashable:
    if entry.is_default_action:
        return entry.table_id
    return entry.table_id, entry.priority, frozenset(map(_field, entry.match))


def _call(
    action_id: int, params: Iterable[p4r.Action.Param | p4i.TableActionCall.Argument]
) -> object:
    return action_id, {param.param_id: int.from_bytes(param.value) for param in params}


def _action(entry: p4r.TableEntry) -> object:
    action = entry.action.action
    return _call(action.action_id, action.params)


def insertion(pipeline: Pipeline, entry: Entry) -> bytes:
    """The update for a switch that lacks it."""
    return pipeline.encoded_update("MODIFY" if entry.match is None else "INSERT", entry)


def difference(
    pipeline: Pipeline, wanted: Iterable[Entry], held: Iterable[p4r.TableEntry]
) -> list[bytes]:
    """In the order of `wanted`. Then unwanted defaults are reset, and unwanted entries deleted."""
    rest = dict.fromkeys(entry.SerializeToString() for entry in held)
    if not rest:
        return [insertion(pipeline, entry) for entry in wanted]
    # Most entries come back byte for byte, and only the others need to be taken apart.
    unseen = []
    for entry in wanted:
        message = pipeline.update("INSERT", entry).entity.table_entry
        if rest.pop(message.SerializeToString(), True):
            unseen.append((entry, message))
    strays = {stray.key: stray for stray in (_stray(pipeline, each) for each in rest)}
    updates = []
    for entry, message in unseen:
        if not (found := strays.pop(_key(message), None)):
            updates.append(insertion(pipeline, entry))
        elif found.action != _action(message):
            updates.append(pipeline.encoded_update("MODIFY", entry))
    removals = sorted(filter(None, (s.removal for s in strays.values())), key=lambda u: u.type)
    return updates + [update.SerializeToString() for update in removals]


class _Stray(NamedTuple):
    key: Hashable
    action: object
    removal: p4r.Update | None


@lru_cache(1024)
def _stray(pipeline: Pipeline, encoded: bytes) -> _Stray:
    """Every switch has the same defaults in the tables that are not in use."""
    entry = p4r.TableEntry.FromString(encoded)
    return _Stray(_key(entry), _action(entry), _removal(pipeline.tables[entry.table_id], entry))


def _removal(table: p4i.Table, stray: p4r.TableEntry) -> p4r.Update | None:
    key = p4r.TableEntry(table_id=stray.table_id, is_default_action=stray.is_default_action)
    if stray.is_default_action:
        initial = table.initial_default_action
        if not initial.action_id or _action(stray) == _call(initial.action_id, initial.arguments):
            return None
        return p4r.Update(type=p4r.Update.MODIFY, entity=p4r.Entity(table_entry=key))
    if not _holds_entries(table):
        return None
    key.priority = stray.priority
    key.match.extend(stray.match)
    return p4r.Update(type=p4r.Update.DELETE, entity=p4r.Entity(table_entry=key))
