"""The lost packets in the difference of two digests."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from p4fabric.sketch import LABEL, TALLY, VALUE, Words, peel

Ints = NDArray[np.int64]

_SALT = 0  # both ends of a link must hash alike


class Counts(NamedTuple):
    """A batch's packets at four points along a link."""

    sent: int
    dequeued: int
    arrived: int
    passed: int

    def since(self, earlier: "Counts") -> "Counts":
        return Counts(*((now - then) % 2**32 for now, then in zip(self, earlier, strict=True)))

    @property
    def lost(self) -> int:
        return self.sent - self.passed

    @property
    def lost_in_queue(self) -> int:
        return self.sent - self.dequeued

    @property
    def lost_on_link(self) -> int:
        return self.dequeued - self.arrived

    @property
    def lost_in_switch(self) -> int:
        return self.arrived - self.passed

    @property
    def consistent(self) -> bool:
        return self.sent >= self.dequeued >= self.arrived >= self.passed


@dataclass(frozen=True)
class LostPackets:
    """Items as p4src/lib/meter.p4 makes them. `complete` means that no other packet was lost."""

    items: Words
    complete: bool

    def _bits(self, word: int, shift: int, width: int) -> Ints:
        return (self.items[:, word].astype(np.int64) >> shift) % (1 << width)

    @property
    def proto(self) -> Ints:
        return self._bits(LABEL, 24, 8)

    @property
    def ttl(self) -> Ints:
        """As the packet entered the switch that tagged it; 3 stands for any more."""
        return self._bits(LABEL, 22, 2)

    @property
    def serial(self) -> Ints:
        return self._bits(LABEL, 0, 21)

    @property
    def ip_id(self) -> Ints:
        return self._bits(TALLY, 16, 16)

    @property
    def coarse_time(self) -> Ints:
        return self._bits(VALUE, 0, 32)


def decode_losses(difference: Words, counts: Counts) -> LostPackets:
    """Digests whose counts make no sense are not of one batch, and prove nothing."""
    remainder = difference.copy()
    items = peel(remainder, _SALT)
    if not counts.consistent or len(items) > counts.lost:
        return LostPackets(np.empty_like(items[:0]), complete=False)
    return LostPackets(items, complete=len(items) == counts.lost and not remainder.any())
