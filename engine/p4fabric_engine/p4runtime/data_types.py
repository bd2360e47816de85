"""P4Data, in which registers and digests travel, from and to the switch's plain integers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from finsy.proto import p4d, p4t

from p4fabric_engine.p4runtime import bytestrings
from p4fabric_engine.p4runtime.errors import invalid
from p4fabric_engine.program.model import Program


@dataclass(frozen=True)
class Scalar:
    member: str  # of P4Data
    width: int = 0
    signed: bool = False
    symbols: Mapping[int, str] | None = None  # of `error` and of enums without a width

    def encode(self, values: Iterator[int], data: p4d.P4Data) -> None:
        value = next(values)
        if self.member == "bool":
            data.bool = bool(value)
        elif self.symbols is not None:
            setattr(data, self.member, self.symbols.get(value, ""))
        else:
            setattr(data, self.member, self.as_bytes(value))

    def as_bytes(self, value: int) -> bytes:
        if self.signed:
            return bytestrings.encode_signed(value, self.width)
        return bytestrings.encode(value)

    def decode(self, data: p4d.P4Data, name: str) -> int:
        """Only for the types that have a width, as p4c allows no other in a register."""
        if data.WhichOneof("data") != self.member:
            raise invalid(f"the data of {name} must be given as `{self.member}`")
        given = getattr(data, self.member)
        decode = bytestrings.decode_signed if self.signed else bytestrings.decode
        return decode(given, self.width, name)


@dataclass(frozen=True)
class Struct:
    member: str
    parts: Sequence["DataType"]

    def encode(self, values: Iterator[int], data: p4d.P4Data) -> None:
        struct = getattr(data, self.member)
        struct.SetInParent()
        for part in self.parts:
            part.encode(values, struct.members.add())


@dataclass(frozen=True)
class Header:
    """A digest holds a header's fields, but not whether it was valid."""

    parts: Sequence[Scalar]

    def encode(self, values: Iterator[int], data: p4d.P4Data) -> None:
        data.header.is_valid = True
        data.header.bitstrings.extend(part.as_bytes(next(values)) for part in self.parts)


DataType: TypeAlias = Scalar | Struct | Header


def scalar_count(data_type: DataType) -> int:
    return 1 if isinstance(data_type, Scalar) else sum(map(scalar_count, data_type.parts))


def data_type(spec: p4t.P4DataTypeSpec, types: p4t.P4TypeInfo, program: Program) -> DataType | None:
    """None if it holds a varbit, a stack, a union or a translated type."""
    try:
        return _resolve(spec, types, program)
    except NotImplementedError:
        return None


def _resolve(spec: p4t.P4DataTypeSpec, types: p4t.P4TypeInfo, program: Program) -> DataType:
    match spec.WhichOneof("type_spec"):
        case "bitstring":
            return _bitstring(spec.bitstring)
        case "bool":
            return Scalar("bool")
        case "serializable_enum":
            enum = types.serializable_enums[spec.serializable_enum.name]
            return Scalar("enum_value", enum.underlying_type.bitwidth)
        case "enum":
            members = types.enums[spec.enum.name].members
            return Scalar("enum", symbols=dict(enumerate(member.name for member in members)))
        case "error":
            return Scalar("error", symbols={code: name for name, code in program.errors.items()})
        case "new_type":
            return _resolve(types.new_types[spec.new_type.name].original_type, types, program)
        case "tuple":
            return Struct("tuple", [_resolve(each, types, program) for each in spec.tuple.members])
        case "struct":
            specs = [member.type_spec for member in types.structs[spec.struct.name].members]
            return Struct("struct", [_resolve(each, types, program) for each in specs])
        case "header":
            return Header(
                [_bitstring(m.type_spec) for m in types.headers[spec.header.name].members]
            )
    raise NotImplementedError


def _bitstring(spec: p4t.P4BitstringLikeTypeSpec) -> Scalar:
    width = spec.bit.bitwidth or spec.int.bitwidth
    if width <= 0:
        raise NotImplementedError
    return Scalar("bitstring", width, signed=spec.HasField("int"))
