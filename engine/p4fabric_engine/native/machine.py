"""Single machine operations for kernels: bytes at an address, calls, and the C allocator."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe.numbers import leading_zeros as _leading_zeros
from numba.extending import intrinsic

_I64 = ir.IntType(64)
_I32 = ir.IntType(32)


def _big_endian_reader(bits: int) -> Callable[[int], int]:
    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        value = builder.load(builder.inttoptr(arguments[0], ir.IntType(bits).as_pointer()), align=1)
        return builder.zext(builder.bswap(value) if bits > 8 else value, _I64)

    def read(_: Any, address: Any) -> Any:
        return types.int64(types.int64), emit

    reader: Callable[[int], int] = intrinsic(read)
    return reader


def _big_endian_writer(bits: int) -> Callable[[int, int], None]:
    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> None:
        value = builder.trunc(arguments[1], ir.IntType(bits))
        place = builder.inttoptr(arguments[0], value.type.as_pointer())
        builder.store(builder.bswap(value) if bits > 8 else value, place, align=1)

    def write(_: Any, address: Any, value: Any) -> Any:
        return types.void(types.int64, types.int64), emit

    writer: Callable[[int, int], None] = intrinsic(write)
    return writer


read8, read16, read32, read64 = map(_big_endian_reader, (8, 16, 32, 64))
write16, write32, write64 = map(_big_endian_writer, (16, 32, 64))


def _call(_: Any, address: Any, *arguments: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        passed = cgutils.unpack_tuple(builder, values[1])
        signature = ir.FunctionType(_I64, [value.type for value in passed])
        return builder.call(builder.inttoptr(values[0], signature.as_pointer()), passed)

    passed_types = types.StarArgTuple.from_types([types.unliteral(each) for each in arguments])
    return types.int64(types.int64, passed_types), emit


def _prefetch(_: Any, address: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> None:
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        for_writing, keep_close, as_data = _I32(1), _I32(3), _I32(1)
        place = builder.inttoptr(arguments[0], cgutils.voidptr_t)
        builder.call(function, [place, for_writing, keep_close, as_data])

    return types.void(types.int64), emit


def _fence(_: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, ___: Any) -> None:
        builder.fence("acq_rel")

    return types.void(), emit


def _move_bytes(_: Any, to: Any, source: Any, count: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> None:
        places = [builder.inttoptr(address, cgutils.voidptr_t) for address in arguments[:2]]
        cgutils.raw_memmove(builder, *places, arguments[2], 1)

    return types.void(types.int64, types.int64, types.int64), emit


def _zero_bytes(_: Any, address: Any, count: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> None:
        cgutils.memset(builder, builder.inttoptr(arguments[0], cgutils.voidptr_t), arguments[1], 0)

    return types.void(types.int64, types.int64), emit


# Calls the C function at an address, with records and integers, for an integer.
call: Callable[..., int] = intrinsic(_call)
prefetch: Callable[[int], None] = intrinsic(_prefetch)
# Keeps accesses in order, for memory that the kernel shares.
fence: Callable[[], None] = intrinsic(_fence)
move_bytes: Callable[[int, int, int], None] = intrinsic(_move_bytes)
zero_bytes: Callable[[int, int], None] = intrinsic(_zero_bytes)
leading_zeros: Callable[[int], int] = _leading_zeros


def c_function(name: str, arguments: int, returns_int: bool = False) -> Callable[..., int]:
    """A function of the C library whose arguments are words. It returns a word, or an `int`."""
    result = types.int32 if returns_int else types.int64
    function: Callable[..., int] = types.ExternalFunction(name, result(*[types.int64] * arguments))
    return function


aligned_alloc = c_function("aligned_alloc", 2)
realloc = c_function("realloc", 2)
