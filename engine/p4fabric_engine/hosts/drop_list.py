"""The packets that switches say they dropped, and when each is sent again: FastLane's Algorithm 1.

So many repeats may be in flight as half the window had packets, divided by the most times that any
listed packet was dropped. The first in the list never waits, as nothing is acknowledged past it.
"""

from p4fabric_engine.native.kernels import cold_kernel, kernel
from p4fabric_engine.native.pool import Pool, give_back, take
from p4fabric_engine.native.records import NULL, Record


class Dropped(Record):
    next: "Dropped"
    packet: int
    drops: int  # retx
    is_sent: bool


class DropList(Record):
    """In the order of sequence, from a packet's first notice until it is acknowledged."""

    first: Dropped
    last: Dropped
    first_unsent: Dropped
    in_flight: int  # sim_retx
    most_drops: int
    allowance: float  # alpha, in packets


@kernel
def _last_up_to(drops: DropList, packet: int) -> Dropped:
    if drops.last and drops.last.packet <= packet:
        return drops.last
    found, entry = Dropped(NULL), drops.first
    while entry and entry.packet <= packet:
        found, entry = entry, entry.next
    return found


@cold_kernel
def is_listed(drops: DropList, packet: int) -> bool:
    entry = _last_up_to(drops, packet)
    return entry.packet == packet if entry else False


@kernel
def _insert(pool: Pool, drops: DropList, before: Dropped, packet: int) -> Dropped:
    entry = Dropped(take(pool))
    entry.packet, entry.drops, entry.is_sent = packet, 0, False
    if before:
        entry.next, before.next = before.next, entry
    else:
        entry.next, drops.first = drops.first, entry
    if not entry.next:
        drops.last = entry
    return entry


@cold_kernel
def note_drop(pool: Pool, drops: DropList, packet: int) -> None:
    entry = _last_up_to(drops, packet)
    if not entry or entry.packet != packet:
        entry = _insert(pool, drops, entry, packet)
    drops.in_flight -= entry.is_sent
    entry.is_sent = False
    entry.drops += 1
    drops.most_drops = max(drops.most_drops, entry.drops)
    if not drops.first_unsent or packet < drops.first_unsent.packet:
        drops.first_unsent = entry


@kernel
def may_repeat(drops: DropList) -> bool:
    """There must be one that is not sent."""
    return not drops.first.is_sent or drops.in_flight < drops.allowance / drops.most_drops


@kernel
def _find_unsent(drops: DropList, entry: Dropped) -> None:
    while entry and entry.is_sent:
        entry = entry.next
    drops.first_unsent = entry


@cold_kernel
def take_unsent(drops: DropList) -> int:
    entry = drops.first_unsent
    entry.is_sent = True
    drops.in_flight += 1
    _find_unsent(drops, entry)
    return entry.packet


@cold_kernel
def forget_below(pool: Pool, drops: DropList, packet: int) -> None:
    loses_most = False
    while drops.first and drops.first.packet < packet:
        entry, drops.first = drops.first, drops.first.next
        drops.in_flight -= entry.is_sent
        loses_most |= entry.drops == drops.most_drops
        if entry.address == drops.first_unsent.address:
            _find_unsent(drops, entry.next)
        give_back(pool, entry.address)
    if not drops.first:
        drops.last, drops.most_drops = Dropped(NULL), 0
    elif loses_most:
        _count_most_drops(drops)


@kernel
def _count_most_drops(drops: DropList) -> None:
    """It cannot have risen, so the search ends at another that was dropped as often."""
    former, entry, drops.most_drops = drops.most_drops, drops.first, 0
    while entry and drops.most_drops < former:
        drops.most_drops = max(drops.most_drops, entry.drops)
        entry = entry.next
