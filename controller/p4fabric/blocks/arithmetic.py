"""Fills lib/arithmetic.p4: a * b as exp(log a + log b), after Sharma et al. (NSDI 2017).

A logarithm is looked up by its number's leading bits (the paper's m), and has as many steps in a
doubling as those bits tell apart, which gives the sizes of the dissertation's table 3.4. Before
they are rounded, all logarithms are shifted by the fraction of a step that loses least.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from p4fabric.blocks.curves import WORD_BITS, Span, point, spans
from p4fabric.entries import Entry, default_entry, entry

_LEADING_BITS = range(2, 8)
_SUM_MASK = 0xFFFF
# Logarithms so far out that no other brings a sum back into the table. Zero outweighs infinity.
_LOG_OF_ZERO, _LOG_OF_INFINITY = -0x3C00, 0x2000
_SHIFTS = np.arange(64) / 64
_SAMPLES = 512


@dataclass(frozen=True)
class LogTables:
    """For operands and results of up to `bits`."""

    leading_bits: int
    bits: int = WORD_BITS

    @classmethod
    def for_error(cls, error: float, bits: int = WORD_BITS) -> "LogTables":
        """The smallest whose mean relative error is no more than that."""
        for leading_bits in _LEADING_BITS:
            if (tables := cls(leading_bits, bits)).mean_error <= error:
                return tables
        raise ValueError(f"log tables cannot do better than {tables.mean_error:.2%}")

    @property
    def _steps(self) -> int:
        return 1 << self.leading_bits - 1

    @cached_property
    def _shift_and_bias(self) -> tuple[float, float]:
        """In steps. The bias is by how much a rounded logarithm is too large, on average."""
        exact = np.log2(1 + (np.arange(self._steps) + 0.5) / self._steps) * self._steps
        errors = np.round(exact + _SHIFTS[:, np.newaxis]) - exact
        best = errors.var(axis=1).argmin()
        return float(_SHIFTS[best]), float(errors[best].mean())

    def _log(self, number: float) -> int:
        return round(math.log2(number) * self._steps + self._shift_and_bias[0])

    @cached_property
    def mean_error(self) -> float:
        """Of the product of two large numbers, whose leading digits follow Benford's law."""
        exact = (np.arange(_SAMPLES) + 0.5) / _SAMPLES
        middles = (np.floor(2**exact * self._steps) + 0.5) / self._steps
        logs = np.array([self._log(middle) for middle in middles]) - self._shift_and_bias[1]
        ratios = 2 ** (logs / self._steps - exact)
        return float(np.abs(np.outer(ratios, ratios) - 1).mean())

    def product_entries(self, name: str, factor: float = 1) -> list[Entry]:
        """For a * b * factor."""
        return self._entries(name, 1, factor, _LOG_OF_ZERO)

    def quotient_entries(self, name: str, factor: float = 1) -> list[Entry]:
        """For a / b * factor."""
        return self._entries(name, -1, factor, _LOG_OF_INFINITY)

    def _entries(self, name: str, sign: int, factor: float, log_of_zero_b: int) -> list[Entry]:
        if not 2**-WORD_BITS <= factor <= 2**WORD_BITS:
            raise ValueError(f"a factor of {factor:g} leaves no result within {WORD_BITS} bits")
        # A sum of 0 stands for a result of about 1.
        offset = math.log2(factor) * self._steps - (1 + sign) * self._shift_and_bias[1]
        origin = round(offset)
        most = 2**self.bits - 1
        entries = [
            default_entry(f"{name}.exp", f"{name}.give", value=most),
            point(f"{name}.log_a", Span(0, 0), _LOG_OF_ZERO & _SUM_MASK),
            point(f"{name}.log_b", Span(0, 0), log_of_zero_b & _SUM_MASK),
        ]
        for span in spans(self.bits, self.leading_bits):
            log = self._log(span.middle)
            entries.append(point(f"{name}.log_a", span, log + origin & _SUM_MASK))
            entries.append(point(f"{name}.log_b", span, sign * log & _SUM_MASK))
        for total in range(self.bits * self._steps):
            value = round(2 ** ((total - origin + offset) / self._steps))
            match = {"log": total}
            entries.append(entry(f"{name}.exp", match, f"{name}.give", value=min(value, most)))
        return entries
