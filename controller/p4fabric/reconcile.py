"""The difference between the entries that a switch should hold and those that it does.

Entries are compared by value, since a switch may pad numbers and order fields as it likes.
"""

from collections.abc import Collection, Hashable, Iterable, Iterator

from finsy.proto import p4i, p4r

from p4fabric.entries import Entry, Match, Prefix, Range, Ternary
from p4fabric.pipeline import Pipeline


def _holds_entries(table: p4i.Table) -> bool:
    """Of ours: those that the program or an action profile supplies are left alone."""
    is_foreign = table.is_const_table or table.has_initial_entries or table.implementation_id
    return bool(table.match_fields) and not is_foreign


def queries(pipeline: Pipeline, table_ids: Collection[int]) -> Iterator[p4r.Entity]:
    """Reads for all that a controller can have written to these tables."""
    for table_id in table_ids:
        table = pipeline.tables[table_id]
        if table.match_fields and not table.is_const_table:
            yield p4r.Entity(table_entry=p4r.TableEntry(table_id=table_id))
        if not (table.const_default_action_id or table.implementation_id):
            yield p4r.Entity(table_entry=p4r.TableEntry(table_id=table_id, is_default_action=True))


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


def difference(
    pipeline: Pipeline, wanted: Iterable[Entry], held: Iterable[p4r.TableEntry]
) -> list[p4r.Update]:
    """In the order of `wanted`. Then unwanted defaults are reset, and unwanted entries deleted."""
    strays = {_key(entry): entry for entry in held}
    updates = []
    for entry in wanted:
        update = pipeline.update("MODIFY" if entry.match is None else "INSERT", entry)
        found = strays.pop(_key(update.entity.table_entry), None) if strays else None
        if found is None:
            updates.append(update)
        elif _action(found) != _action(update.entity.table_entry):
            updates.append(pipeline.update("MODIFY", entry))
    removals = (_removal(pipeline.tables[stray.table_id], stray) for stray in strays.values())
    return updates + sorted(filter(None, removals), key=lambda update: update.type)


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
