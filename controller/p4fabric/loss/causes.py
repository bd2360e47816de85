"""Why the packets of one batch were lost on one link.

The paper tells causes apart by the pattern of the losses alone. Here the counts say how many were
lost in the queue, on the link and in the next switch, so congestion by itself is never taken for a
fault. Patterns tell a dead link from a gray one, and share out a batch with more than one cause.
"""

import math
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from p4fabric.loss.digest import Counts, Ints

Flags = NDArray[np.bool_]

_MIN_DEAD_RUN = 8
_FALSE_DEAD_CHANCE = 1e-6  # that random drops make a run which passes for a dead link


class Cause(IntEnum):
    UNKNOWN = 0
    CONGESTION = 1
    BLACKHOLE = 2
    RANDOM = 3
    LOOP = 4


@dataclass(frozen=True)
class Evidence:
    """One element per lost packet, in the order in which they were sent."""

    time_ns: Ints
    flow: Ints  # any numbering
    ip_id: Ints
    expiring: Flags  # its TTL was to run out in the next switch
    link_silent: Flags  # heartbeats were being lost too


def classify(evidence: Evidence, counts: Counts) -> Ints:
    """A `Cause` for each packet."""
    causes = np.full(len(evidence.flow), Cause.UNKNOWN, np.int64)
    if not len(causes) or (len(causes) < counts.lost and not _lost_in_one_place(counts)):
        return causes
    runs = _run_lengths(evidence)

    # A switch's drops are of expired packets, or of all of a flow's.
    suspects = np.lexsort((-runs, ~evidence.expiring))
    in_switch, rest = np.split(suspects, [counts.lost_in_switch])
    causes[in_switch] = np.where(evidence.expiring[in_switch], Cause.LOOP, Cause.BLACKHOLE)

    # A full queue drops in bursts.
    rest.sort()
    suspects = rest[np.lexsort((_isolation_ns(evidence.time_ns[rest]), evidence.link_silent[rest]))]
    in_queue, on_link = np.split(suspects, [counts.lost_in_queue])
    causes[in_queue] = Cause.CONGESTION

    dead = _link_was_dead(evidence, on_link, runs, counts)
    causes[on_link] = np.where(dead, Cause.BLACKHOLE, Cause.RANDOM)
    return causes


def classify_unnamed(named: Ints, counts: Counts, link_was_silent: bool) -> Cause:
    """One cause for the losses that a digest could not name, given those of the rest."""
    if not _lost_in_one_place(counts):
        return Cause.UNKNOWN
    if counts.lost_in_queue:
        return Cause.CONGESTION
    if counts.lost_in_switch:
        return Cause(int(np.bincount(named).argmax())) if len(named) else Cause.BLACKHOLE
    return Cause.BLACKHOLE if link_was_silent or not counts.arrived else Cause.RANDOM


def _lost_in_one_place(counts: Counts) -> bool:
    return counts.lost in (counts.lost_in_queue, counts.lost_on_link, counts.lost_in_switch)


def _run_lengths(evidence: Evidence) -> Ints:
    """For each packet, how many of its flow's were lost in a row with it, going by IP IDs."""
    order = np.argsort(evidence.flow, kind="stable")
    follows = (np.diff(evidence.flow[order]) == 0) & (np.diff(evidence.ip_id[order]) % 2**16 == 1)
    run = np.concatenate([[0], np.cumsum(~follows)])
    lengths = np.empty(len(order), np.int64)
    lengths[order] = np.bincount(run)[run]
    return lengths


def _isolation_ns(time_ns: Ints) -> NDArray[np.float64]:
    """The time from each loss to the nearest other."""
    gaps = np.diff(time_ns.astype(np.float64), prepend=-np.inf, append=np.inf)
    return np.minimum(gaps[:-1], gaps[1:])


def _link_was_dead(evidence: Evidence, on_link: Ints, runs: Ints, counts: Counts) -> Flags:
    """Heartbeats show a long outage. A short one shows as a run that chance would not give."""
    dead: Flags = evidence.link_silent[on_link]
    if len(on_link) < _MIN_DEAD_RUN:
        return dead
    if counts.arrived == 0:
        return np.ones_like(dead)
    drop_rate = counts.lost_on_link / counts.dequeued
    unlikely_run = math.log(_FALSE_DEAD_CHANCE / counts.dequeued) / math.log(drop_rate)
    time_ns = evidence.time_ns[on_link]
    outage_ns = time_ns[runs[on_link] >= max(unlikely_run, _MIN_DEAD_RUN)]
    if len(outage_ns):
        dead |= (outage_ns.min() <= time_ns) & (time_ns <= outage_ns.max())
    return dead
