"""LLVM's instruction builder, with the few idioms that the rest of the compiler is written in."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

from llvmlite import ir

from p4fabric_engine.native.kernels import EntryPoint
from p4fabric_engine.native.layout import Scalar, dtype_of
from p4fabric_engine.native.records import Record

Value: TypeAlias = Any
Block: TypeAlias = Any

PTR = ir.PointerType()
I8 = ir.IntType(8)
I64 = ir.IntType(64)
NULL_PTR = ir.Constant(PTR, None)


def constant(value: int, bits: int = 64) -> Value:
    return ir.IntType(bits)(value % (1 << bits))


class Builder(ir.IRBuilder):  # type: ignore[misc]
    def __init__(self, function: Any) -> None:
        self._variables = ir.IRBuilder(function.append_basic_block("variables"))
        super().__init__(function.append_basic_block("start"))
        self._variables.position_before(self._variables.branch(self.block))

    def scratch(self, size: int) -> Value:
        pointer = self._variables.alloca(ir.ArrayType(I64, size // 8 + 1))
        pointer.type = PTR
        return pointer

    def variable(self, first: Value) -> Value:
        """A place that holds `first` when the function starts. LLVM makes it a register."""
        pointer = self._variables.alloca(first.type)
        pointer.type = PTR
        self._variables.store(first, pointer)
        return pointer

    def at(self, pointer: Value, offset: Value | int) -> Value:
        index = constant(offset) if isinstance(offset, int) else self.resize(offset, 64)
        return self.gep(pointer, [index], source_etype=I8)

    def element(self, array: Value, index: Value | int, size: int) -> Value:
        if isinstance(index, int):
            return self.at(array, index * size)
        return self.at(array, self.mul(self.resize(index, 64), constant(size)))

    def read(self, pointer: Value, bits: int) -> Value:
        """A little-endian integer, from whole bytes."""
        return self.resize(self.load(pointer, typ=ir.IntType(-(-bits // 8) * 8), align=1), bits)

    def write(self, pointer: Value, value: Value) -> None:
        self.store(value, pointer, align=1)

    def read_whole(self, pointer: Value, size: int) -> Value:
        """Of aligned bytes, by one instruction that LLVM may not join to another."""
        return self.load_atomic(pointer, "unordered", size, typ=ir.IntType(8 * size))

    def write_whole(self, pointer: Value, value: Value) -> None:
        # llvmlite's own `store_atomic` takes only typed pointers.
        size = value.type.width // 8
        self._insert(ir.StoreAtomicInstr(self.block, value, pointer, "unordered", size))

    def read_pointer(self, pointer: Value) -> Value:
        return self.load(pointer, typ=PTR)

    def member(self, record: Value, record_class: type[Record], name: str) -> Value:
        return self.at(record, record_class.layout().fields[name].offset)

    def get(self, record: Value, record_class: type[Record], name: str) -> Value:
        """A record's field, as an i64 or a pointer."""
        kind = record_class.layout().fields[name].kind
        place = self.member(record, record_class, name)
        if not isinstance(kind, Scalar):
            return self.read_pointer(place)
        return self.resize(self.read(place, 8 * dtype_of(kind).itemsize), 64)

    def put(self, record: Value, record_class: type[Record], name: str, value: Value) -> None:
        bits = 8 * dtype_of(record_class.layout().fields[name].kind).itemsize
        self.write(self.member(record, record_class, name), self.resize(value, bits))

    def add_to(self, record: Value, record_class: type[Record], name: str, amount: Value) -> None:
        self.put(record, record_class, name, self.add(self.get(record, record_class, name), amount))

    def resize(self, value: Value, bits: int, signed: bool = False) -> Value:
        if bits <= value.type.width:
            return self.trunc(value, ir.IntType(bits))
        return (self.sext if signed else self.zext)(value, ir.IntType(bits))

    def bits_of(self, value: Value, low: int, count: int) -> Value:
        return self.resize(self.lshr(value, value.type(low)), count)

    def concatenate(self, parts: Sequence[Value]) -> Value:
        """The first part is the most significant."""
        bits = sum(part.type.width for part in parts)
        whole = self.resize(parts[0], bits)
        for part in parts[1:]:
            whole = self.or_(self.shl(whole, whole.type(part.type.width)), self.resize(part, bits))
        return whole

    def swap_bytes(self, value: Value) -> Value:
        bits = value.type.width
        if bits == 8:
            return value
        padded = bits + bits % 16  # LLVM swaps an even number of bytes
        return self.bits_of(self.bswap(self.resize(value, padded)), padded - bits, bits)

    def least(self, value: Value, limit: Value) -> Value:
        return self.select(self.icmp_unsigned("<", value, limit), value, limit)

    def is_set(self, value: Value) -> Value:
        return self.icmp_unsigned("!=", value, ir.Constant(value.type, None))

    def move(self, to: Value, source: Value, count: Value | int) -> None:
        self._memory_intrinsic("llvm.memmove.p0.p0.i64", to, source, count)

    def zero(self, to: Value, count: Value | int) -> None:
        self._memory_intrinsic("llvm.memset.p0.i64", to, I8(0), count)

    def prefetch(self, place: Value) -> None:
        for_writing, keep_close, as_data = (constant(n, 32) for n in (1, 3, 1))
        arguments = [place, for_writing, keep_close, as_data]
        self._call_external("llvm.prefetch.p0", ir.VoidType(), arguments)

    def _memory_intrinsic(self, name: str, to: Value, what: Value, count: Value | int) -> None:
        size = constant(count) if isinstance(count, int) else count
        self._call_external(name, ir.VoidType(), [to, what, size, constant(0, 1)])

    def call_runtime(self, function: EntryPoint[..., int], *arguments: Value) -> Value:
        return self._call_external(function.name, I64, arguments)

    def _call_external(self, name: str, result: Any, arguments: Sequence[Value]) -> Value:
        function = self.module.globals.get(name) or ir.Function(
            self.module, ir.FunctionType(result, [each.type for each in arguments]), name
        )
        return self.call(function, arguments)

    def jump(self, target: Block) -> None:
        """Branch, and let whatever is emitted next go into a block that nothing reaches."""
        self.branch(target)
        self.position_at_end(self.append_basic_block("dead"))

    def jump_if(self, condition: Value, target: Block) -> None:
        onward = self.append_basic_block()
        self.cbranch(condition, target, onward)
        self.position_at_end(onward)

    def go_on_at(self, block: Block) -> None:
        self.branch(block)
        self.position_at_end(block)

    @contextmanager
    def count_from(self, first: Value) -> Iterator[Value]:
        """A loop that only a jump leaves. Nothing reaches what is emitted after it."""
        place = self.variable(constant(0))
        self.store(first, place)
        head = self.append_basic_block("loop")
        self.go_on_at(head)
        index = self.load(place, typ=I64)
        yield index
        self.store(self.add(index, constant(1)), place)
        self.jump(head)

    @contextmanager
    def each_index(self, count: Value) -> Iterator[Value]:
        done = self.append_basic_block("done")
        with self.count_from(constant(0)) as index:
            self.jump_if(self.icmp_unsigned("==", index, count), done)
            yield index
        self.go_on_at(done)
