"""Windows of a power of two of a switch's clock ticks, for lib/window.p4."""

import math
from typing import NamedTuple

from p4fabric.blocks.curves import MAX_WORD

_LEAST_BITS, _MOST_BITS = 6, 30


class Window(NamedTuple):
    ticks: int
    length_ns: float

    @property
    def mask(self) -> int:
        return int(MAX_WORD & -self.ticks)


def window_near(length_ns: float, tick_ns: float) -> Window:
    ticks = 1 << min(max(round(math.log2(length_ns / tick_ns)), _LEAST_BITS), _MOST_BITS)
    return Window(ticks, ticks * tick_ns)
