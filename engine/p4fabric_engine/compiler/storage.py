"""Reading and writing the headers and fields of the packet in hand."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Protocol

from p4fabric_engine.compiler.builder import Builder, Value, constant
from p4fabric_engine.program.model import VALID, FieldSpec, HeaderType, byte_count
from p4fabric_engine.program.phv import STACK_INDEX_BYTES, VARBIT_LENGTH_BYTES, Shape, Stack


class FieldRef(Protocol):
    @property
    def width(self) -> int: ...

    @property
    def signed(self) -> bool: ...

    def read(self) -> Value: ...

    def write(self, value: Value) -> None: ...


def read_wire_bits(b: Builder, start: Value, offset_bits: int, width: int) -> Value:
    span = 8 * byte_count(offset_bits % 8 + width)
    covering = b.swap_bytes(b.read(b.at(start, offset_bits // 8), span))
    return b.bits_of(covering, span - offset_bits % 8 - width, width)


def _chunks(header: HeaderType) -> Iterator[tuple[int, int]]:
    """The start and size of each part of a header that is only ever written whole.

    A processor stalls on a load that spans several recent stores.
    """
    start = 0
    for size in (8, 4, 2, 1):
        while start + size <= header.max_bytes:
            yield start, size
            start += size


@dataclass(frozen=True)
class NativeField:
    """Metadata, and valid flags."""

    b: Builder
    place: Value
    size: int
    width: int
    signed: bool = False

    def read(self) -> Value:
        return self.b.resize(self.b.read(self.place, 8 * self.size), self.width)

    def write(self, value: Value) -> None:
        self.b.write(self.place, self.b.resize(value, 8 * self.size))


@dataclass(frozen=True)
class WireField:
    header: "HeaderRef"
    spec: FieldSpec

    @property
    def width(self) -> int:
        return self.spec.width

    @property
    def signed(self) -> bool:
        return self.spec.signed

    @property
    def start(self) -> Value:
        return self.header.b.at(self.header.start, self.spec.offset_bits // 8)

    def read(self) -> Value:
        b = self.header.b
        value = read_wire_bits(b, self.header.start, self.spec.offset_bits, self.width)
        if not self.spec.varbit:
            return value
        unused = b.sub(constant(self.width), b.mul(self.header.varbit_bytes.read(), constant(8)))
        return b.lshr(value, b.resize(b.least(unused, constant(self.width - 1)), self.width))

    def write(self, value: Value) -> None:
        b, first, end = self.header.b, self.spec.offset_bits, self.spec.offset_bits + self.width
        self.header.touch()
        for start, size in _chunks(self.header.type):
            bits, place = 8 * size, b.at(self.header.start, start)
            low, high = max(first, 8 * start), min(end, 8 * start + bits)
            if low < high:
                shift = 8 * start + bits - high
                part = b.resize(b.bits_of(value, end - high, high - low), bits)
                others = constant(~((1 << high - low) - 1 << shift), bits)
                kept = b.and_(b.read_whole(place, size), b.swap_bytes(others))
                b.write_whole(place, b.or_(kept, b.swap_bytes(b.shl(part, constant(shift, bits)))))

    def fill_varbit(self, source: Value, count: Value) -> None:
        b = self.header.b
        self.header.touch()
        count = b.least(count, constant(self.width // 8))
        b.move(self.start, source, count)
        b.zero(b.at(self.start, count), b.sub(constant(self.width // 8), count))
        self.header.varbit_bytes.write(count)


@dataclass(frozen=True)
class HeaderRef:
    """A header, with the union that it is a member of, or a whole union."""

    b: Builder
    shape: Shape
    base: Value
    touch: Callable[[], None]  # to be called for any write but of zeros
    member: int = 0

    @property
    def type(self) -> HeaderType:
        return self.shape.members[self.member]

    @property
    def start(self) -> Value:
        return self.b.at(self.base, self.shape.offset(self.member))

    @property
    def members(self) -> list["HeaderRef"]:
        return [replace(self, member=i) for i in range(len(self.shape.members))]

    @property
    def valid(self) -> NativeField:
        return NativeField(self.b, self.b.at(self.start, self.type.max_bytes), 1, 1)

    @property
    def varbit_bytes(self) -> NativeField:
        place = self.b.at(self.start, self.type.max_bytes + 1)
        return NativeField(self.b, place, VARBIT_LENGTH_BYTES, 64)

    def field(self, name: str) -> FieldRef:
        return self.valid if name == VALID else WireField(self, self.type.fields[name])

    def wire_bytes(self) -> Value:
        fixed = constant(self.type.fixed_bytes)
        return self.b.add(fixed, self.varbit_bytes.read()) if self.type.varbit else fixed

    def mark_valid(self) -> None:
        self.touch()
        for header in self.members:
            header.valid.write(constant(header.member == self.member, 1))

    def clear(self) -> None:
        self.b.zero(self.start, self.shape.offset(self.member + 1) - self.shape.offset(self.member))

    def extract(self, wire: Value) -> None:
        b = self.b
        if self.type.varbit:
            for place, source, size in self._around_varbit(self.type.varbit, wire):
                b.move(place, source, size)
        else:
            for start, count in _chunks(self.type):
                b.write_whole(b.at(self.start, start), b.read(b.at(wire, start), 8 * count))

    def emit(self, wire: Value) -> None:
        b = self.b
        if self.type.varbit:
            for place, target, size in self._around_varbit(self.type.varbit, wire):
                b.move(target, place, size)
        else:
            for start, count in _chunks(self.type):
                b.write(b.at(wire, start), b.read_whole(b.at(self.start, start), count))

    def _around_varbit(
        self, varbit: FieldSpec, wire: Value
    ) -> list[tuple[Value, Value, Value | int]]:
        """The header's runs of bytes, each as (place here, place on the wire, count)."""
        b = self.b
        before, after = varbit.offset_bits // 8, (varbit.offset_bits + varbit.width) // 8
        head = b.add(constant(before), self.varbit_bytes.read())
        tail = self.type.max_bytes - after
        return [(self.start, wire, head), (b.at(self.start, after), b.at(wire, head), tail)]

    def assign(self, source: "HeaderRef") -> None:
        with self.b.if_else(source.valid.read()) as (valid, invalid):
            with valid:
                size = self.shape.offset(self.member + 1) - self.shape.offset(self.member)
                self.b.move(self.start, source.start, size)
                self.mark_valid()
            with invalid:
                self.valid.write(constant(0, 1))

    def equals(self, other: "HeaderRef") -> Value:
        """As in BMv2, an invalid header equals nothing."""
        b = self.b
        same = b.and_(self.valid.read(), other.valid.read())
        pairs = [(self.field(name), other.field(name)) for name in self.type.fields]
        if self.type.varbit:
            pairs.append((self.varbit_bytes, other.varbit_bytes))
        for mine, theirs in pairs:
            same = b.and_(same, b.icmp_unsigned("==", mine.read(), theirs.read()))
        return same


@dataclass(frozen=True)
class StackRef:
    b: Builder
    stack: Stack
    phv: Value
    touch: Callable[[], None]

    @property
    def next_index(self) -> NativeField:
        place = self.b.at(self.phv, self.stack.next_index_offset)
        return NativeField(self.b, place, STACK_INDEX_BYTES, 64)

    def element(self, index: Value, member: int = 0) -> HeaderRef:
        b, shape = self.b, self.stack.shape
        index = b.least(index, constant(self.stack.depth))
        base = b.element(b.at(self.phv, self.stack.offset), index, shape.size)
        return HeaderRef(b, shape, base, self.touch, member)

    def last(self, member: int = 0) -> HeaderRef:
        return self.element(self.b.sub(self.next_index.read(), constant(1)), member)

    def assign(self, source: "StackRef") -> None:
        size = self.stack.next_index_offset + STACK_INDEX_BYTES - self.stack.offset
        self.touch()
        self.b.move(self._place(0), source._place(0), size)

    def push(self, count: int) -> None:
        b, depth, size = self.b, self.stack.depth, self.stack.shape.size
        count = min(count, depth)
        self.touch()
        b.move(self._place(count), self._place(0), (depth - count) * size)
        b.zero(self._place(0), count * size)
        pushed = b.add(self.next_index.read(), constant(count))
        self.next_index.write(b.least(pushed, constant(depth)))

    def pop(self, count: int) -> None:
        b, depth, size = self.b, self.stack.depth, self.stack.shape.size
        count = min(count, depth)
        b.move(self._place(0), self._place(count), (depth - count) * size)
        b.zero(self._place(depth - count), count * size)
        index = self.next_index.read()
        self.next_index.write(b.sub(index, b.least(index, constant(count))))

    def _place(self, index: int) -> Value:
        return self.b.at(self.phv, self.stack.offset + index * self.stack.shape.size)
