"""What a congestion control algorithm sees, and what it decides.

An algorithm is a module. It has a record `State`, one for each flow, may have a record
`Parameters`, and has the first two or more of these functions:

    start(sender, state, parameters)
    on_ack(sender, state, parameters, ack)
    on_loss(sender, state, parameters, is_timeout)      once for a window, and at each time-out
    on_timer(sender, state, parameters)                 at `sender.timer_ps`

They steer by the first five fields of `sender`. Loss recovery is not their concern.
"""

import math
import operator
from typing import Annotated

from numba.extending import overload

from p4fabric_engine.hosts.frames import MAX_HOPS
from p4fabric_engine.native.kernels import kernel
from p4fabric_engine.native.layout import Inline, kind_of
from p4fabric_engine.native.lowering import numba_type
from p4fabric_engine.native.records import Array, Record
from p4fabric_engine.network.link import PS_PER_S

__all__ = ["Ack", "Hop", "Record", "Sender", "kernel", "pace_rate", "pace_window"]

UNLIMITED_BYTES = 1e18
_BPS_PER_BYTE_PER_PS = 8.0 * PS_PER_S


class Sender(Record):
    window_bytes: float  # a packet may leave while less payload than this is in flight
    is_window_strict: bool  # or only if its own payload fits in too
    rate_bps: float  # on the wire; it is kept between the least rate and the line's
    timer_ps: int  # when `on_timer` is next called, once
    pair_spacing_bytes: int  # with PAIRS, how much of the line's time is left idle within a pair
    # The rest is to be read only.
    now_ps: int
    line_rate_bps: float
    min_rate_bps: float
    base_rtt_ps: float  # of the fabric's longest path, when it is idle
    full_window_bytes: float  # what the line carries in that time
    payload_bytes: int  # of a full packet
    size_bytes: int
    next_byte: int  # snd_nxt
    acked_bytes: int  # snd_una
    receive_window_bytes: float  # what TCP's receiver last offered, beyond `acked_bytes`
    is_recovering: bool  # from a loss that was found before its time-out


class Hop(Record):
    """What a switch's port did between two of a flow's packets."""

    elapsed_ps: float
    sent_bytes: float
    queue_bytes: float
    last_queue_bytes: float
    ps_per_byte: float


class Hops(Record):
    each: Annotated[Array[Hop], Inline(MAX_HOPS)]

    def __getitem__(self, index: int) -> Hop:
        """In a loop up to `hop_count`, the compiler leaves nothing of the check."""
        if not 0 <= index < Ack(self.address - _HOPS_OFFSET).hop_count:
            raise IndexError("an index of ack.hops must be from 0 to below ack.hop_count")
        return self.each[index]


class Ack(Record):
    acked_bytes: int  # that no earlier one covered
    is_marked: bool  # the packet that caused it had ECN's mark
    rtt_ps: int  # 0 if that packet was not timed
    pair_ps_per_byte: float  # with PAIRS, how slowly the pair that it ends arrived; or else 0
    allowed_bps: float  # with FEEDBACK, the least rate that the path's switches allow
    interval_ps: float  # the control interval of the one that allows it
    sent_at_bps: float  # the rate that the packet told them of
    span_ps: float  # how long it took at that rate
    hop_count: int  # 0 without stamps, and for the first stamps of a path
    hops: Annotated[Hops, Inline()]


_HOPS_OFFSET = Ack.layout().fields["hops"].offset


@overload(operator.getitem, strict=False, jit_options={"forceinline": True})  # type: ignore[untyped-decorator]
def _index_hops(self: object, index: object) -> object:
    return Hops.__getitem__ if self == numba_type(kind_of(Hops)) else None


@kernel
def window_of(sender: Sender, rate_bps: float) -> float:
    """What a rate sends in the base round trip."""
    return rate_bps * sender.base_rtt_ps * (1 / _BPS_PER_BYTE_PER_PS)


@kernel
def pace_rate(sender: Sender, rate_bps: float, with_window: bool) -> None:
    """Send at a rate, and if `with_window`, no more than it would in the base round trip."""
    bounded_bps = min(sender.line_rate_bps, max(sender.min_rate_bps, rate_bps))
    sender.rate_bps = rate_bps if math.isnan(rate_bps) else bounded_bps  # which fails the run
    sender.window_bytes = window_of(sender, sender.rate_bps) if with_window else UNLIMITED_BYTES


@kernel
def pace_window(sender: Sender, window_bytes: float) -> None:
    """Spread a window evenly over the base round trip."""
    pace_rate(sender, window_bytes * _BPS_PER_BYTE_PER_PS / sender.base_rtt_ps, True)
