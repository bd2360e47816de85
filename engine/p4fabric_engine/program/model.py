"""BMv2's JSON as typed objects. Expressions and statements stay JSON, for the compiler to walk."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, TypeAlias

Json: TypeAlias = Any
FieldName: TypeAlias = tuple[str, str]

VALID = "$valid$"
_DIRECT_INDEX_BITS = 10


class ProgramError(ValueError):
    """The configuration is not a v1model program, or uses something that the engine lacks."""


def unsupported(what: str) -> ProgramError:
    return ProgramError(f"the engine does not support {what}")


def word_count(bits: int) -> int:
    return -(-bits // 64)


def byte_count(bits: int) -> int:
    return -(-bits // 8)


@dataclass(frozen=True)
class FieldSpec:
    name: str
    offset_bits: int  # as if a varbit before it were full
    width: int  # of a varbit, the most that it holds
    signed: bool
    varbit: bool


@dataclass(frozen=True)
class HeaderType:
    name: str
    fields: Mapping[str, FieldSpec]

    @cached_property
    def max_bytes(self) -> int:
        return byte_count(sum(field.width for field in self.fields.values()))

    @cached_property
    def varbit(self) -> FieldSpec | None:
        return next((field for field in self.fields.values() if field.varbit), None)

    @property
    def fixed_bytes(self) -> int:
        return self.max_bytes - (self.varbit.width // 8 if self.varbit else 0)


@dataclass(frozen=True)
class ActionSpec:
    name: str
    code: int  # the same for each table's copy of the action
    widths: tuple[int, ...]
    parameters: tuple[str, ...]
    primitives: Json


@dataclass(frozen=True)
class KeySpec:
    name: str
    match: str  # exact, lpm, ternary or range
    width: int
    field: FieldName | None = None
    mask: int | None = None


@dataclass(frozen=True, eq=False)
class TableSpec:
    """A table, or a parser's value set, which is a table without actions."""

    name: str
    index: int
    keys: tuple[KeySpec, ...]
    actions: Mapping[str, ActionSpec]
    source: Json

    @cached_property
    def key_bits(self) -> int:
        return sum(key.width for key in self.keys)

    @cached_property
    def has_priorities(self) -> bool:
        return any(key.match in ("ternary", "range") for key in self.keys)

    @cached_property
    def is_directly_indexed(self) -> bool:
        exact = all(key.match == "exact" for key in self.keys)
        return exact and self.key_bits <= _DIRECT_INDEX_BITS

    @property
    def action_profile(self) -> str | None:
        name: str | None = self.source.get("action_profile")
        return name

    @cached_property
    def fixed_action(self) -> str | None:
        """The action that every packet gets, if the control plane cannot change that."""
        default = self.source.get("default_entry", {})
        if self.keys or not default.get("action_const"):
            return None
        return self.action_named_by(default)

    @cached_property
    def has_state(self) -> bool:
        """Most tables have none, being p4c's wrappers around plain statements."""
        if not self.fixed_action or self.source["with_counters"]:
            return True
        return bool(self.actions[self.fixed_action].widths)

    def action_named_by(self, entry: Json) -> str:
        return str(self.source["actions"][self.source["action_ids"].index(entry["action_id"])])


class Program:
    def __init__(self, config: bytes) -> None:
        self.digest = hashlib.sha256(config).hexdigest()
        self.source: Json = json.loads(config)
        self.controls = self.named("pipelines")
        if set(self.controls) != {"ingress", "egress"} or len(self.source["parsers"]) != 1:
            raise unsupported("architectures other than v1model")
        for extern in self.source.get("extern_instances", ()):
            raise unsupported(f"the extern {extern['type']} ({extern['name']})")
        types = {name: _header_type(each) for name, each in self.named("header_types").items()}
        self.headers = {name: types[h["header_type"]] for name, h in self.named("headers").items()}
        self._metadata = {each["name"] for each in self.source["headers"] if each["metadata"]}
        self.errors: dict[str, int] = dict(self.source["errors"])
        codes = {name: code for code, name in enumerate(self.named("actions"))}
        self._actions = {each["id"]: _action(each, codes) for each in self.source["actions"]}
        self.actions = {action.name: action for action in self._actions.values()}
        self.tables: dict[str, TableSpec] = {}
        self.action_profiles: dict[str, Json] = {}
        for control in self.controls.values():
            self.action_profiles |= {each["name"]: each for each in control["action_profiles"]}
            for table in control["tables"]:
                self._add_table(table, tuple(map(self._key, table["key"])))
        for name, value_set in self.named("parse_vsets").items():
            self._add_table(
                value_set, (KeySpec(name, "ternary", value_set["compressed_bitwidth"]),)
            )
        self.registers = self.named("register_arrays")
        self.counters = _indexed(self.named("counter_arrays"))
        self.meters = _indexed(self.named("meter_arrays"))

    def named(self, section: str) -> dict[str, Json]:
        return {each["name"]: each for each in self.source.get(section, ())}

    def is_metadata(self, header: str) -> bool:
        return header in self._metadata

    def field(self, header: str, name: str) -> FieldSpec:
        if name == VALID:
            return FieldSpec(name, 0, 1, signed=False, varbit=False)
        return self.headers[header].fields[name]

    def element_bits(self, element: Json) -> int:
        """The width of a member of a field list."""
        if element["type"] == "field":
            return self.field(*element["value"]).width
        return int(element["bitwidth"])

    def _key(self, key: Json) -> KeySpec:
        match, target = key["match_type"], key["target"]
        if match == "valid":
            match, target = "exact", (target, VALID)
        if match not in ("exact", "lpm", "ternary", "range", "optional"):
            raise unsupported(f"the match kind {match}")
        return KeySpec(
            name=key.get("name", ".".join(target)),
            match="ternary" if match == "optional" else match,
            width=self.field(*target).width,
            field=(target[0], target[1]),
            mask=int(key["mask"], 16) if key.get("mask") else None,
        )

    def _add_table(self, table: Json, keys: tuple[KeySpec, ...]) -> None:
        if table["name"] in self.tables:
            raise ProgramError(f"two tables are called {table['name']}")
        actions = [self._actions[action_id] for action_id in table.get("action_ids", ())]
        self.tables[table["name"]] = TableSpec(
            table["name"], len(self.tables), keys, {each.name: each for each in actions}, table
        )


@lru_cache(maxsize=8)
def parse_program(config: bytes) -> Program:
    """Every switch of a fabric loads the same program, so they share what is made of it."""
    try:
        return Program(config)
    except ProgramError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise ProgramError(f"this is not BMv2 JSON as p4c writes it: {error!r}") from error


def _indexed(arrays: dict[str, Json]) -> dict[str, Json]:
    """Direct counters and meters live in their table's entries."""
    return {name: array for name, array in arrays.items() if not array.get("is_direct")}


def _header_type(source: Json) -> HeaderType:
    fixed_bits = sum(field[1] for field in source["fields"] if field[1] != "*")
    fields, offset = {}, 0
    for name, width, *signed in source["fields"]:
        varbit = width == "*"
        if varbit:
            width = source["max_length"] * 8 - fixed_bits
            if offset % 8 or width % 8:
                raise unsupported(f"a varbit that is not whole bytes ({source['name']}.{name})")
        fields[name] = FieldSpec(name, offset, width, any(signed), varbit)
        offset += width
    return HeaderType(source["name"], fields)


def _action(source: Json, codes: Mapping[str, int]) -> ActionSpec:
    parameters = source["runtime_data"]
    return ActionSpec(
        name=source["name"],
        code=codes[source["name"]],
        widths=tuple(parameter["bitwidth"] for parameter in parameters),
        parameters=tuple(parameter["name"] for parameter in parameters),
        primitives=source["primitives"],
    )
