"""A compiled program: the adapter between names and Python values, and P4Runtime's ids."""

from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Literal, TypeVar

from finsy.proto import p4i, p4r
from google.protobuf import text_format

from p4fabric.entries import Arguments, Entry, Key, Match, Prefix, Range, Ternary
from p4fabric.pipelines import V1MODEL

T = TypeVar("T")
Change = Literal["INSERT", "MODIFY", "DELETE"]
Kind = Literal["tables", "counters", "meters", "registers", "digests"]


def _bytes(value: int) -> bytes:
    return value.to_bytes((value.bit_length() + 7) // 8 or 1)


def _find(name: str, preambles: Iterable[p4i.Preamble]) -> int:
    ids = {preamble.name: preamble.id for preamble in preambles}
    found = [full for full in ids if full == name or full.endswith(f".{name}")]
    if len(found) != 1:
        problem = "could be any of" if found else "is not among"
        raise LookupError(f"{name!r} {problem} the program's: {', '.join(found or ids) or 'none'}")
    return ids[found[0]]


class _ByName(dict[str, T]):
    def __missing__(self, name: str) -> T:
        raise LookupError(f"{name!r} is not among the program's: {', '.join(self) or 'none'}")


class Pipeline:
    def __init__(self, p4info: Path, device_config: Path) -> None:
        self.config = p4r.ForwardingPipelineConfig(p4_device_config=device_config.read_bytes())
        self._info = self.config.p4info
        if p4info.suffix == ".binpb":
            self._info.ParseFromString(p4info.read_bytes())
        else:
            text_format.Parse(p4info.read_text("utf-8-sig"), self._info)
        self.tables = {table.preamble.id: table for table in self._info.tables}
        # By this a controller knows its own program in a switch.
        digest = sha256(self.config.SerializeToString(deterministic=True)).digest()
        self.config.cookie.cookie = int.from_bytes(digest[:8])
        structs = self._info.type_info.structs
        self.digest_widths = {
            each.preamble.id: [
                member.type_spec.bitstring.bit.bitwidth
                for member in structs[each.type_spec.struct.name].members
            ]
            for each in self._info.digests
            if each.type_spec.struct.name in structs
        }
        self._actions = {action.preamble.id: action for action in self._info.actions}
        headers = {
            header.preamble.name: header.metadata
            for header in self._info.controller_packet_metadata
        }
        self._packet_in_names = {field.id: field.name for field in headers.get("packet_in", ())}
        self._packet_out_ids = _ByName({f.name: f.id for f in headers.get("packet_out", ())})
        self.id_of = cache(self._id_of)
        self._signature = cache(self._look_up_signature)
        self._fields = cache(self._look_up_fields)
        self._key_part = lru_cache(2**14)(self._encode_key)
        self._call_part = lru_cache(2**12)(self._encode_call)

    def _id_of(self, kind: Kind, name: str) -> int:
        return _find(name, (item.preamble for item in getattr(self._info, kind)))

    def has(self, kind: Kind, name: str) -> bool:
        return any(f".{x.preamble.name}".endswith(f".{name}") for x in getattr(self._info, kind))

    def register_size(self, control: str) -> int:
        """Of the registers in that control, which have other names on each architecture."""
        sizes = (r.size for r in self._info.registers if f".{control}." in r.preamble.name)
        if not (size := min(sizes, default=0)):
            raise LookupError(f"{control!r} is not among the program's controls")
        return size

    def has_tables_of(self, other: "Pipeline") -> bool:
        names = [{table.preamble.name for table in each._info.tables} for each in (self, other)]
        return names[0] >= names[1]

    def _look_up_fields(self, table_name: str) -> _ByName[p4i.MatchField]:
        table = self.tables[self.id_of("tables", table_name)]
        return _ByName({field.name: field for field in table.match_fields})

    def _look_up_signature(self, table_name: str, action_name: str) -> tuple[int, _ByName[int]]:
        """The ids of one of a table's actions, and of that action's parameters."""
        table = self.tables[self.id_of("tables", table_name)]
        action_id = _find(action_name, (self._actions[r.id].preamble for r in table.action_refs))
        return action_id, _ByName({p.name: p.id for p in self._actions[action_id].params})

    def update(self, change: Change, entry: Entry) -> p4r.Update:
        return p4r.Update.FromString(self.encoded_update(change, entry))

    def encoded_update(self, change: Change, entry: Entry) -> bytes:
        """Protobuf merges messages that are joined, and entries share most keys and calls."""
        table, match, priority, action, params = entry
        key = self._key_part(change, table, match, priority)
        return key if change == "DELETE" else key + self._call_part(table, action, params)

    def _encode_key(self, change: Change, table: str, match: Key | None, priority: int) -> bytes:
        update = p4r.Update(type=p4r.Update.Type.Value(change))
        message = update.entity.table_entry
        message.table_id = self.id_of("tables", table)
        message.priority = priority
        message.is_default_action = match is None
        for name, value in match or ():
            _add_match(message, self._fields(table)[name], value)
        return update.SerializeToString()

    def _encode_call(self, table: str, action: str, params: Arguments) -> bytes:
        update = p4r.Update()
        call = update.entity.table_entry.action.action
        call.action_id, param_ids = self._signature(table, action)
        for name, value in params:
            call.params.add(param_id=param_ids[name], value=_bytes(value))
        return update.SerializeToString()

    def call_by_name(self, call: p4r.Action) -> tuple[str, dict[str, int]]:
        """The last part of its action's name, and its arguments."""
        action = self._actions[call.action_id]
        names = {param.id: param.name for param in action.params}
        arguments = {names[param.param_id]: int.from_bytes(param.value) for param in call.params}
        return action.preamble.name.rpartition(".")[2], arguments

    def actions_of(self, table: p4i.Table) -> dict[str, dict[str, int]]:
        """By the last part of each one's name, the widths of its parameters."""
        return {
            action.preamble.name.rpartition(".")[2]: {p.name: p.bitwidth for p in action.params}
            for action in (self._actions[ref.id] for ref in table.action_refs)
        }

    def arguments_of(self, call: p4r.Action) -> dict[str, int]:
        given = {param.param_id: int.from_bytes(param.value) for param in call.params}
        params = self._actions[call.action_id].params if call.action_id in self._actions else ()
        return {param.name: given.get(param.id, 0) for param in params}

    def packet_out(self, frame: bytes, metadata: Mapping[str, int]) -> p4r.PacketOut:
        packet = p4r.PacketOut(payload=frame)
        for name, value in metadata.items():
            packet.metadata.add(metadata_id=self._packet_out_ids[name], value=_bytes(value))
        return packet

    def metadata_of(self, packet: p4r.PacketIn) -> dict[str, int]:
        names = self._packet_in_names
        return {
            names[field.metadata_id]: int.from_bytes(field.value)
            for field in packet.metadata
            if field.metadata_id in names
        }


def _add_match(entry: p4r.TableEntry, field: p4i.MatchField, value: Match) -> None:
    """P4Runtime wants a field that matches anything left out."""
    if isinstance(value, int):
        match = entry.match.add(field_id=field.id)
        (match.optional if field.match_type == field.OPTIONAL else match.exact).value = _bytes(
            value
        )
    elif isinstance(value, Prefix):
        if value.length:
            lpm = entry.match.add(field_id=field.id).lpm
            lpm.value, lpm.prefix_len = _bytes(value.value), value.length
    elif isinstance(value, Ternary):
        if value.mask:
            ternary = entry.match.add(field_id=field.id).ternary
            ternary.value, ternary.mask = _bytes(value.value), _bytes(value.mask)
    elif isinstance(value, Range):
        if value != (0, 2**field.bitwidth - 1):
            ends = entry.match.add(field_id=field.id).range
            ends.low, ends.high = _bytes(value.low), _bytes(value.high)
    else:
        raise TypeError(f"a match is an int, a Prefix, a Ternary or a Range, not {value!r}")


@cache
def fabric_pipeline() -> Pipeline:
    return Pipeline(V1MODEL / "p4info.binpb", V1MODEL / "fabric.json")
