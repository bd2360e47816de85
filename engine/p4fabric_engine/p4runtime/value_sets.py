"""A parser's value sets. Each is a table with one ternary key: all its fields, end to end."""

from collections.abc import Iterator

from finsy.proto import p4r

from p4fabric_engine.p4runtime.errors import already_exists, exhausted, unimplemented
from p4fabric_engine.p4runtime.schema import Schema, ValueSetSchema
from p4fabric_engine.p4runtime.store import MODIFY, Change, Objects, as_updates, require_modify
from p4fabric_engine.switch.loaded_program import LoadedProgram
from p4fabric_engine.switch.tables import Masked, Match, Range


class ValueSets:
    def __init__(self, schema: Schema, loaded: LoadedProgram) -> None:
        self._sets = Objects("value set", schema.value_sets.items())
        self._loaded = loaded
        self._members: dict[int, list[Match]] = {key: [] for key in self._sets}

    def write(self, change: Change, message: p4r.ValueSetEntry) -> None:
        require_modify(change, "value set")
        value_set = self._sets[message.value_set_id]
        if len(message.members) > value_set.size:
            raise exhausted(f"{value_set.name} holds at most {value_set.size} members")
        members = [value_set.key.decode(member.match) for member in message.members]
        keys = [_joined(value_set, member) for member in members]
        if len(set(keys)) < len(keys):
            raise already_exists(f"a member of {value_set.name} is given twice")
        table = self._loaded.table(value_set.name)
        for match, priority in list(table.entries):
            table.delete(match, priority)
        for key in keys:
            table.insert((key,), 0, None)
        self._members[message.value_set_id] = members

    def read(self, query: p4r.ValueSetEntry) -> Iterator[p4r.Entity]:
        for set_id, value_set in self._sets.select(query.value_set_id):
            entity = p4r.Entity(value_set_entry=p4r.ValueSetEntry(value_set_id=set_id))
            for member in self._members[set_id]:
                value_set.key.encode(member, entity.value_set_entry.members.add().match)
            yield entity

    def changes(self) -> Iterator[p4r.Update]:
        entities = self.read(p4r.ValueSetEntry())
        return as_updates(MODIFY, (each for each in entities if each.value_set_entry.members))


def _joined(value_set: ValueSetSchema, member: Match) -> Masked:
    value = mask = 0
    for field, match in zip(value_set.key.fields, member, strict=True):
        if isinstance(match, Range):
            raise unimplemented(f"{field.name} is a range, which a value set cannot hold")
        value, mask = value << field.width | match.value, mask << field.width | match.mask
    return Masked(value, mask)
