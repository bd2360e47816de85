"""v1model's hash algorithms, each as a state of 64 bits that absorbs a few bytes at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Protocol

import numpy as np
from llvmlite import ir

from p4fabric_engine.compiler.builder import I8, PTR, Builder, Value, constant
from p4fabric_engine.program.model import unsupported

_CRC_BLOCK_BYTES = 16


@dataclass(frozen=True)
class Bits:
    """A string of bits. `slice(start, count)` reads some, counted from the first."""

    width: int
    slice: Callable[[int, int], Value]


class Algorithm(Protocol):
    @property
    def initial(self) -> int: ...

    def absorb(self, b: Builder, state: Value, count: Value, data: Bits) -> Value:
        """The state after whole bytes of `data`, given the state after `count` bytes."""

    def finish(self, b: Builder, state: Value, count: Value) -> Value: ...


@dataclass(frozen=True)
class Crc:
    """A reflected CRC. Each byte has a table for its place, so no lookup waits for another."""

    bits: int
    polynomial: int
    initial: int

    def absorb(self, b: Builder, state: Value, count: Value, data: Bits) -> Value:
        for start in range(0, data.width // 8, _CRC_BLOCK_BYTES):
            size = min(_CRC_BLOCK_BYTES, data.width // 8 - start)
            former, state = state, b.lshr(state, constant(min(8 * size, self.bits)))
            for index in range(size):
                byte = data.slice(8 * (start + index), 8)
                if 8 * index < self.bits:
                    byte = b.xor(byte, b.bits_of(former, 8 * index, 8))
                term = b.read(b.element(self._table(b, size - 1 - index), byte, 4), 32)
                state = b.xor(state, b.resize(term, 64))
        return state

    def finish(self, b: Builder, state: Value, count: Value) -> Value:
        return b.xor(state, constant(self.initial))

    def _table(self, b: Builder, zeros_after: int) -> Value:
        name = f"crc_{self.polynomial:x}_{zeros_after}"
        if name not in b.module.globals:
            content = bytearray(_remainders(self.polynomial, zeros_after))
            table = ir.GlobalVariable(b.module, ir.ArrayType(I8, len(content)), name)
            table.initializer = ir.Constant(table.value_type, content)
            table.global_constant, table.linkage, table.align, table.type = True, "private", 64, PTR
        return b.module.globals[name]


@cache
def _remainders(polynomial: int, zeros_after: int) -> bytes:
    remainders = np.arange(256, dtype=np.uint32)
    for _ in range(8 * (1 + zeros_after)):
        remainders = remainders >> 1 ^ (remainders & 1) * np.uint32(polynomial)
    return remainders.astype("<u4").tobytes()


class _OfWords:
    """Combines 16-bit words, counted from the last byte so far.

    An odd number of new bytes turns every earlier high byte into a low one, and the reverse.
    """

    initial = 0

    def combine(self, b: Builder, state: Value, word: Value) -> Value:
        raise NotImplementedError

    def fold(self, b: Builder, state: Value) -> Value:
        raise NotImplementedError

    def absorb(self, b: Builder, state: Value, count: Value, data: Bits) -> Value:
        odd_bits = data.width % 16
        words = [data.slice(start, 16) for start in range(odd_bits, data.width, 16)]
        if odd_bits:
            state = b.resize(b.swap_bytes(self.fold(b, state)), 64)
            words.append(data.slice(0, odd_bits))
        for word in words:
            state = self.combine(b, state, b.resize(word, 64))
        return state

    def finish(self, b: Builder, state: Value, count: Value) -> Value:
        word = self.fold(b, state)
        return b.resize(b.select(b.resize(count, 1), b.swap_bytes(word), word), 64)


class InternetChecksum(_OfWords):
    def combine(self, b: Builder, state: Value, word: Value) -> Value:
        return b.add(state, word)

    def fold(self, b: Builder, state: Value) -> Value:
        for _ in range(2):
            state = b.add(b.and_(state, constant(0xFFFF)), b.lshr(state, constant(16)))
        return b.resize(state, 16)

    def finish(self, b: Builder, state: Value, count: Value) -> Value:
        return b.xor(super().finish(b, state, count), constant(0xFFFF))


class Xor16(_OfWords):
    def combine(self, b: Builder, state: Value, word: Value) -> Value:
        return b.xor(state, word)

    def fold(self, b: Builder, state: Value) -> Value:
        return b.resize(state, 16)


class Identity:
    """The first eight bytes."""

    initial = 0

    def absorb(self, b: Builder, state: Value, count: Value, data: Bits) -> Value:
        for index in range(min(8, data.width // 8)):
            longer = b.or_(b.shl(state, constant(8)), b.resize(data.slice(8 * index, 8), 64))
            state = b.select(b.icmp_unsigned("<", count, constant(8 - index)), longer, state)
        return state

    def finish(self, b: Builder, state: Value, count: Value) -> Value:
        return state


_CRC16_ARC = Crc(16, 0xA001, 0)
_CRC32 = Crc(32, 0xEDB88320, 0xFFFFFFFF)
# A custom CRC keeps its default polynomial, which P4Runtime has no way to change.
_ALGORITHMS: dict[str, Algorithm] = {
    "crc16": _CRC16_ARC,
    "crc16_custom": _CRC16_ARC,
    "crc32": _CRC32,
    "crc32_custom": _CRC32,
    "csum16": InternetChecksum(),
    "xor16": Xor16(),
    "identity": Identity(),
}


def algorithm_named(name: str) -> Algorithm:
    if name not in _ALGORITHMS:
        raise unsupported(f"the hash algorithm {name}")
    return _ALGORITHMS[name]
