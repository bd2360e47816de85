"""Times packets at their sender, and estimates the round trip as RFC 6298 does.

By Karn's rule a packet that was sent twice gives no sample, and a time-out that has been doubled
stays so until there is one. As in Linux, the handshake and selective ACKs give samples too. Of the
packets in flight, only so many are timed at once, which still gives samples in every round trip.
"""

from p4fabric_engine.native.kernels import kernel
from p4fabric_engine.native.records import Array, Record

TIMED_PACKETS = 128


class TimedPacket(Record):
    packet: int
    sent_ps: int


class RoundTrips(Record):
    timed: Array[TimedPacket]  # a ring
    first: int
    end: int
    smoothed_ps: int  # SRTT
    variation_ps: int  # RTTVAR
    backoff: int  # doublings of the time-out


@kernel
def time_packet(trips: RoundTrips, packet: int, now_ps: int) -> None:
    if trips.end - trips.first < TIMED_PACKETS:
        timed = trips.timed[trips.end & TIMED_PACKETS - 1]
        timed.packet, timed.sent_ps = packet, now_ps
        trips.end += 1


@kernel
def forget_timed(trips: RoundTrips) -> None:
    trips.first = trips.end


@kernel
def forget_up_to(trips: RoundTrips, packet: int, now_ps: int) -> int:
    """How long ago that packet left, or 0 if it was not timed."""
    elapsed_ps = 0
    while trips.first < trips.end:
        timed = trips.timed[trips.first & TIMED_PACKETS - 1]
        if timed.packet > packet:
            break
        trips.first += 1
        if timed.packet == packet:
            elapsed_ps = now_ps - timed.sent_ps
    return elapsed_ps


@kernel
def take_sample(trips: RoundTrips, packet: int, now_ps: int) -> int:
    """The round trip of a packet that has just been acknowledged, or 0."""
    rtt_ps = forget_up_to(trips, packet, now_ps)
    if rtt_ps and trips.smoothed_ps:
        trips.variation_ps += abs(trips.smoothed_ps - rtt_ps) - trips.variation_ps >> 2
        trips.smoothed_ps += rtt_ps - trips.smoothed_ps >> 3
    elif rtt_ps:
        trips.smoothed_ps, trips.variation_ps = rtt_ps, rtt_ps // 2
    if rtt_ps:
        trips.backoff = 0
    return rtt_ps


@kernel
def timeout_ps(trips: RoundTrips, least_ps: int) -> int:
    """As in Linux, the floor is under the margin, so that a steady queue causes no time-out."""
    return trips.smoothed_ps + max(least_ps, 4 * trips.variation_ps) << trips.backoff
