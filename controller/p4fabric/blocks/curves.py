"""Functions of one number as tables of its leading bits, for lib/curve.p4."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from p4fabric.entries import Entry, Prefix, entry

WORD_BITS = 32
MAX_WORD = 2**WORD_BITS - 1


class Span(NamedTuple):
    """The numbers from `low` on that differ only in their last `free_bits`."""

    low: int
    free_bits: int

    @property
    def middle(self) -> float:
        return self.low + ((1 << self.free_bits) - 1) / 2


def spans(bits: int, leading_bits: int, from_bits: int = 1) -> Iterator[Span]:
    """The numbers of `from_bits` to `bits` significant bits, told apart by the leading ones."""
    for length in range(from_bits, bits + 1):
        free_bits = max(0, length - leading_bits)
        for low in range(1 << length - 1, 1 << length, 1 << free_bits):
            yield Span(low, free_bits)


def point(name: str, span: Span, value: float) -> Entry:
    match = {"x": Prefix(span.low, WORD_BITS - span.free_bits)}
    return entry(f"{name}.points", match, f"{name}.give", value=min(round(value), MAX_WORD))


def curve_entries(
    name: str, function: Callable[[float], float], bits: int, leading_bits: int, from_bits: int = 1
) -> list[Entry]:
    """Numbers of fewer than `from_bits` give 0, and those of more than `bits` are not told apart
    within a doubling.
    """
    every = [*spans(bits, leading_bits, from_bits), *spans(WORD_BITS, 1, bits + 1)]
    return [point(name, span, function(span.middle)) for span in every]
