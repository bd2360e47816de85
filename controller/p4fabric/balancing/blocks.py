"""The numbers that the flowlet sketch and the rate meter of p4src/lib are given."""

import math

_MAX_WORD = 2**32 - 1


def gap_units(gap_ns: int, unit_ns: float) -> int:
    """A pause that the sketch takes for a gap is never shorter than `gap_ns`."""
    return min(math.ceil(gap_ns / unit_ns), _MAX_WORD - 1)


def meter_decay(tau_ns: float, tick_ns: float) -> int:
    """For a meter that reads a steady rate as rate * tau."""
    return min(max(1, round(2**32 * tick_ns / (tau_ns * math.log(2)))), _MAX_WORD)
