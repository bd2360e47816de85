"""A P4Info, checked against its program. Nothing here changes, so switches share it.

Objects are paired by name, and match fields and parameters by position. Native memory is laid
out from the program alone, so a width or a size that differs is refused here.
"""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from finsy.proto import p4i, p4r

from p4fabric_engine.p4runtime.actions import ActionFormat, ActionList
from p4fabric_engine.p4runtime.data_types import DataType, Scalar, data_type, scalar_count
from p4fabric_engine.p4runtime.device_config import bmv2_json
from p4fabric_engine.p4runtime.errors import invalid
from p4fabric_engine.p4runtime.matches import MatchFormat
from p4fabric_engine.p4runtime.packet_io import ControllerHeader
from p4fabric_engine.p4runtime.store import Objects
from p4fabric_engine.program.model import ActionSpec, Json, ProgramError, parse_program, unsupported
from p4fabric_engine.switch.tables import Match

T = TypeVar("T")
EntryKey: TypeAlias = tuple[Match, int]  # with its priority


@dataclass(frozen=True)
class TableSchema:
    id: int
    name: str
    key: MatchFormat
    actions: ActionList
    size: int
    has_priorities: bool
    profile_id: int
    is_const: bool
    has_const_default: bool
    has_counter: bool
    has_meter: bool
    has_timeouts: bool

    def decode_key(self, message: p4r.TableEntry) -> EntryKey:
        if not self.key.fields:
            raise invalid(f"{self.name} has no key, so it has only a default entry")
        if self.has_priorities:
            if message.priority <= 0:
                raise invalid(f"an entry of {self.name} needs a priority above 0")
        elif message.priority:
            raise invalid(f"an entry of {self.name} has no priority")
        return self.key.decode(message.match), message.priority


@dataclass(frozen=True)
class ProfileSchema:
    info: p4i.ActionProfile
    actions: ActionList
    specs: Mapping[str, ActionSpec]


@dataclass(frozen=True)
class ValueSetSchema:
    name: str
    key: MatchFormat
    size: int


@dataclass(frozen=True)
class RegisterSchema:
    name: str
    cell: Scalar


@dataclass(frozen=True)
class DigestSchema:
    name: str
    type: DataType | None  # None if its samples cannot be sent


class Schema:
    def __init__(self, p4info: bytes, device_config: bytes) -> None:
        self.device_config, self.bmv2_json = device_config, bmv2_json(device_config)
        self.encoded_p4info = p4info
        self.p4info = info = p4i.P4Info.FromString(p4info)
        self._program = program = parse_program(self.bmv2_json)
        self._actions = Objects("action", ((a.preamble.id, ActionFormat(a)) for a in info.actions))
        self._profile_names = {
            each.preamble.id: each.preamble.name for each in info.action_profiles
        }
        self.tables = {each.preamble.id: self._table(each) for each in self._live_tables()}
        self.profiles = {each.preamble.id: self._profile(each) for each in info.action_profiles}
        self.counters = {c.preamble.id: _array(c, program.counters) for c in info.counters}
        self.meters = {m.preamble.id: _array(m, program.meters) for m in info.meters}
        self.registers = Objects(
            "register", ((each.preamble.id, self._register(each)) for each in info.registers)
        )
        self.value_sets = {each.preamble.id: self._value_set(each) for each in info.value_sets}
        self.digests = {each.preamble.id: self._digest(each) for each in info.digests}
        self.packet_in = ControllerHeader("packet_in", info.controller_packet_metadata)
        self.packet_out = ControllerHeader("packet_out", info.controller_packet_metadata)
        _require_distinct(info)

    def _live_tables(self) -> list[p4i.Table]:
        """P4Info lists even a table that p4c then finds unreachable and removes from the program.

        That explains a missing table only if P4Info has every table that awaits entries.
        """
        tables, specs = self.p4info.tables, self._program.tables
        listed = {table.preamble.name for table in tables}
        for name, spec in specs.items():
            awaits_entries = spec.keys and spec.actions and "entries" not in spec.source
            if awaits_entries and name not in listed:
                return list(tables)
        return [table for table in tables if table.preamble.name in specs]

    def _table(self, table: p4i.Table) -> TableSchema:
        name = table.preamble.name
        spec = _find(name, self._program.tables)
        _require_same(f"whether {name} is a table", True, "actions" in spec.source)
        key = MatchFormat(name, table.match_fields)
        _require_same(
            f"the key of {name}",
            [(field.kind.replace("optional", "ternary"), field.width) for field in key.fields],
            [(field.match, field.width) for field in spec.keys],
        )
        actions = ActionList(name, table.action_refs, self._actions)
        for action in actions.by_name.values():
            widths = _find(action.name, spec.actions).widths
            _require_same(f"the widths of {action.name}'s parameters", action.widths, widths)
        profile = self._profile_names.get(table.implementation_id)
        _require_same(f"the action profile of {name}", profile, spec.action_profile)
        default = spec.source.get("default_entry", {})
        return TableSchema(
            id=table.preamble.id,
            name=name,
            key=key,
            actions=actions,
            size=table.size,
            has_priorities=spec.has_priorities,
            profile_id=table.implementation_id if profile else 0,
            is_const=table.is_const_table,
            has_const_default=bool(profile or default.get("action_const")),
            has_counter=bool(spec.source.get("with_counters")),
            has_meter=bool(spec.source.get("direct_meters")),
            has_timeouts=bool(spec.source.get("support_timeout")),
        )

    def _profile(self, profile: p4i.ActionProfile) -> ProfileSchema:
        name = profile.preamble.name
        source = _find(name, self._program.action_profiles)
        _require_same(f"whether {name} has a selector", profile.with_selector, "selector" in source)
        tables = [t for t in self._live_tables() if t.implementation_id == profile.preamble.id]
        # A member must suit every table that could point at it.
        refs = [
            ref
            for table in tables[:1]
            for ref in table.action_refs
            if all(ref.id in [each.id for each in other.action_refs] for other in tables)
        ]
        specs = self._program.tables[tables[0].preamble.name].actions if tables else {}
        return ProfileSchema(profile, ActionList(name, refs, self._actions), specs)

    def _register(self, register: p4i.Register) -> RegisterSchema:
        name = _array(register, self._program.registers)
        cell = data_type(register.type_spec, self.p4info.type_info, self._program)
        if not isinstance(cell, Scalar):
            raise unsupported(f"the type of the cells of {name}")
        _require_same(f"the width of {name}", cell.width, self._program.registers[name]["bitwidth"])
        return RegisterSchema(name, cell)

    def _value_set(self, value_set: p4i.ValueSet) -> ValueSetSchema:
        name = value_set.preamble.name
        source = _find(name, self._program.named("parse_vsets"))
        key = MatchFormat(name, value_set.match)
        width = sum(field.width for field in key.fields)
        _require_same(f"the width of {name}", width, source["compressed_bitwidth"])
        return ValueSetSchema(name, key, value_set.size)

    def _digest(self, digest: p4i.Digest) -> DigestSchema:
        name = digest.preamble.name
        if digest.type_spec.HasField("tuple"):
            # p4c makes up a name for it in P4Info, and another in the program.
            return DigestSchema(name, None)
        elements = _find(name, self._program.named("learn_lists"))["elements"]
        sample = data_type(digest.type_spec, self.p4info.type_info, self._program)
        if sample:
            _require_same(f"the number of {name}'s fields", scalar_count(sample), len(elements))
        return DigestSchema(name, sample)


_recent = deque[Schema](maxlen=8)


def shared_schema(p4info: p4i.P4Info, device_config: bytes) -> Schema:
    """To compare a program with a few takes a tenth of the time that it would to hash it."""
    encoded = p4info.SerializeToString(deterministic=True)
    for schema in _recent:
        if (schema.encoded_p4info, schema.device_config) == (encoded, device_config):
            return schema
    try:
        schema = Schema(encoded, device_config)
    except RecursionError:
        raise ProgramError("P4Info has a type that contains itself") from None
    _recent.appendleft(schema)
    return schema


def _array(array: p4i.Counter | p4i.Meter | p4i.Register, arrays: Mapping[str, Json]) -> str:
    name = array.preamble.name
    _require_same(f"the size of {name}", array.size, _find(name, arrays)["size"])
    return name


def _find(name: str, objects: Mapping[str, T]) -> T:
    if name not in objects:
        raise ProgramError(f"P4Info does not match the program, which has no {name} of that kind")
    return objects[name]


def _require_same(what: str, in_p4info: object, in_program: object) -> None:
    if in_p4info != in_program:
        raise ProgramError(
            f"P4Info does not match the program on {what}: {in_p4info} against {in_program}"
        )


def _require_distinct(info: p4i.P4Info) -> None:
    for kind in ("tables", "action_profiles", "value_sets", "digests"):
        preambles = [each.preamble for each in getattr(info, kind)]
        if not len(preambles) == len({p.id for p in preambles}) == len({p.name for p in preambles}):
            raise ProgramError(f"two of P4Info's {kind} have the same id or name")
