"""The lost packets in the difference of two digests."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from p4fabric.acl_table import Headers
from p4fabric.sketch import DST, LABEL, PORTS, SRC, TALLY, VALUE, Words, peel

Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

SERIAL_BITS = 20

_SALT = 0  # both ends of a link must hash alike
_COUNT = 0xFFFF  # of a tally
# Past this hardly a cell holds a single loss, and far past it a count could wrap round to 1.
_HOPELESS_LOSSES_PER_CELL = 4


class Counts(NamedTuple):
    """A batch's packets at four points along a link."""

    sent: int
    dequeued: int
    arrived: int
    passed: int

    def since(self, earlier: "Counts") -> "Counts":
        return Counts(*((now - then) % 2**32 for now, then in zip(self, earlier, strict=True)))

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
    def lost_onward(self) -> int:
        """After the queue."""
        return self.dequeued - self.passed

    @property
    def consistent(self) -> bool:
        return self.sent >= self.dequeued >= self.arrived >= self.passed


@dataclass(frozen=True)
class LostPackets:
    """Items as p4src/lib/meter.p4 makes them."""

    items: Words

    def __len__(self) -> int:
        return len(self.items)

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
    def syn(self) -> Flags:
        return self._bits(LABEL, SERIAL_BITS, 1).astype(np.bool_)

    @property
    def serial(self) -> Ints:
        return self._bits(LABEL, 0, SERIAL_BITS)

    @property
    def ip_id(self) -> Ints:
        return self._bits(TALLY, 16, 16)

    @property
    def coarse_time(self) -> Ints:
        return self._bits(VALUE, 0, 32)

    @property
    def headers(self) -> Headers:
        src, dst, ports = (self.items[:, word] for word in (SRC, DST, PORTS))
        return np.column_stack(
            [src, dst, self.proto.astype(np.uint32), ports >> 16, ports & 0xFFFF]
        )


def decode_losses(difference: Words, lost: int) -> LostPackets:
    """As many as can be named of the `lost` packets that the counts say are missing.

    None is named unless what remains could be a digest of just the others. It could not if a
    packet was recorded only downstream, as one is that was duplicated or came a batch late.
    """
    remainder = difference.copy()
    items = peel(remainder, _SALT)
    counts = remainder[..., TALLY] & _COUNT
    is_sound = (
        lost <= _HOPELESS_LOSSES_PER_CELL * counts.size
        and (counts.sum(axis=1) == lost - len(items)).all()
        and not remainder[counts == 0].any()
    )
    return LostPackets(items if is_sound else items[:0])
