"""Why the packets of one batch were lost on one link.

The paper tells causes apart by the pattern of the losses alone. Here a meter after the queue says
which it dropped, so congestion is never taken for a fault, and counts say how many of the others
were lost on the link and how many in the next switch. Patterns only share those out, and tell a
dead link from a gray one.
"""

import math
from collections.abc import Collection, Iterator

import numpy as np

from p4fabric.loss.digest import SERIAL_BITS, Counts, Flags, Ints
from p4fabric.loss.evidence import DST_COLUMN, Cause, Evidence

_LEAST_OUTAGE_PAIRS = 4
_LEAST_DEAD_BATCH = 8
_FALSE_OUTAGE_CHANCE = 1e-6  # that a batch's random drops pass for a dead link


def classify(evidence: Evidence, counts: Counts, known_holes: Collection[int] = ()) -> Ints:
    """A `Cause` for each packet. `known_holes` are addresses that the next switch has swallowed."""
    causes = np.where(evidence.in_queue, Cause.CONGESTION, Cause.UNKNOWN)
    onward = np.flatnonzero(~evidence.in_queue)
    if counts.lost_on_link and counts.lost_in_switch:
        if len(onward) < counts.lost_onward:
            return causes
        onward = onward[_likeliest_in_switch(evidence[onward], known_holes)]
    in_switch, on_link = onward[: counts.lost_in_switch], np.sort(onward[counts.lost_in_switch :])
    causes[in_switch] = np.where(evidence.expiring[in_switch], Cause.LOOP, Cause.BLACKHOLE)
    causes[on_link] = np.where(evidence.link_silent[on_link], Cause.BLACKHOLE, Cause.RANDOM)
    # What the switch would have dropped anyway is lost in runs, however well the link works.
    addresses = evidence.headers[:, DST_COLUMN]
    telling = on_link[~np.isin(addresses[on_link], addresses[in_switch])]
    causes[telling[_in_outage(evidence, telling, counts)]] = Cause.BLACKHOLE
    return causes


def classify_unnamed(named: Ints, counts: Counts, link_was_silent: bool) -> Cause:
    """One cause for the losses past the queue that did not decode, given those that did."""
    if counts.lost_on_link and counts.lost_in_switch:
        return Cause.UNKNOWN
    if counts.lost_in_switch:
        return Cause(int(np.bincount(named).argmax())) if len(named) else Cause.BLACKHOLE
    return Cause.BLACKHOLE if link_was_silent or not counts.arrived else Cause.RANDOM


def _likeliest_in_switch(evidence: Evidence, known_holes: Collection[int]) -> Ints:
    """In order. A switch drops what has expired, or from some time on all for a destination."""
    addresses = evidence.headers[:, DST_COLUMN]
    _, dst = np.unique(addresses, return_inverse=True)
    in_run = evidence.follows
    in_run[evidence.previous[in_run]] = True
    share_in_runs = np.bincount(dst, in_run) / (np.bincount(dst) + 1)
    is_known = np.isin(addresses, list(known_holes))
    clues = (
        evidence.time_ns,
        evidence.syn,
        in_run,
        share_in_runs[dst],
        is_known,
        ~evidence.link_silent,
        evidence.expiring,
    )
    return np.lexsort(clues)[::-1]


def _in_outage(evidence: Evidence, on_link: Ints, counts: Counts) -> Flags:
    """Heartbeats show a long outage. A short one shows as losses with nothing between them."""
    dead = np.full(len(on_link), counts.arrived == 0 and len(on_link) >= _LEAST_DEAD_BATCH)
    if len(on_link) <= _LEAST_OUTAGE_PAIRS:
        return dead
    lost = evidence[on_link]
    adjacent = np.diff(lost.serial, prepend=lost.serial[0]) % 2**SERIAL_BITS == 1
    paired = lost.follows | adjacent
    partner = np.where(lost.follows, lost.previous, np.arange(len(lost)) - 1)
    # A packet that the queue dropped is no sign that the link was working.
    broken = evidence.skips[on_link] & ~(adjacent & (lost.previous == partner))

    edges = [*_stretch_starts(lost.previous, broken), len(lost)]
    pairs = np.add.reduceat(paired, edges[:-1], dtype=np.int64)
    # Random drops that began late in the batch are likelier than its counts say.
    spared = evidence.id_step[on_link][broken] - 1
    least_rate = len(spared) / (spared.sum() + 1)
    for index in np.flatnonzero(pairs >= _LEAST_OUTAGE_PAIRS).tolist():
        members = edges[index] + np.flatnonzero(paired[edges[index] : edges[index + 1]])
        count, size = len(members), int(members[-1] - members[0] + 1)
        rate_elsewhere = (counts.lost_on_link - size + 1) / (counts.dequeued - size + 2)
        rate = max(rate_elsewhere, least_rate)
        log_chance = _log_choose(size, count) + count * math.log(rate) + math.log(len(lost))
        if log_chance < math.log(_FALSE_OUTAGE_CHANCE):
            # A flow's stray loss before the outage starts the stretch only when that flow is hit.
            earliest = max(partner[members].min(), edges[max(index - 1, 0)])
            times_ns = lost.time_ns[earliest : members[-1] + 1]
            slack_ns = np.diff(times_ns).max()
            reach_ns = (times_ns[0] - slack_ns, times_ns[-1] + slack_ns + 1)
            dead[slice(*np.searchsorted(lost.time_ns, reach_ns))] = True
    return dead


def _stretch_starts(previous: Ints, broken: Flags) -> Iterator[int]:
    """Within a stretch, no flow is known to have got a packet through."""
    yield (start := 0)
    for index, earlier in zip(np.flatnonzero(broken).tolist(), previous[broken], strict=True):
        if earlier >= start:
            yield (start := index)


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
