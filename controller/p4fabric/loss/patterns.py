"""Causes from the pattern of losses alone: the paper's Algorithms 10 and 11.

They serve where no meter says more, inside a black box. Unlike the paper's, they call nothing
random, and no share of SYNs a black hole, on the strength of fewer than ten losses.
"""

from dataclasses import dataclass

import numpy as np

from p4fabric.loss.digest import Ints
from p4fabric.loss.evidence import Cause, Evidence

_PAPERS_RATE_BPS = 10**10
_INITIAL_WINDOW = 10  # packets (RFC 6928): the least that a flow can have in flight to lose
_LEAST_SAMPLE = 10


@dataclass(frozen=True)
class Thresholds:
    """The defaults are the paper's, for links of 10 Gb/s."""

    gap_ns: float = 20_000  # t_gap
    burst_losses: int = 5  # n_burst
    window_losses: float = 30  # n_bb
    steady_losses: int = 5  # n_nb
    syn_share: float = 0.9  # p_syn
    spread_share: float = 0.5  # p_rand

    @classmethod
    def for_rate(cls, rate_bps: int) -> "Thresholds":
        """A gap is so many packets' time, and a window grows with the rate."""
        scale = rate_bps / _PAPERS_RATE_BPS
        window_losses = max(cls.window_losses * scale, _INITIAL_WINDOW)
        return cls(gap_ns=cls.gap_ns / scale, window_losses=window_losses)


def classify_bursts(batch: Evidence, thresholds: Thresholds) -> Ints:
    """Algorithm 10: a `Cause` for each loss, which is `UNKNOWN` outside bursts."""
    causes = np.full(len(batch), Cause.UNKNOWN, np.int64)
    gaps_ns = np.diff(batch.time_ns, prepend=-np.inf, append=np.inf)
    edges = np.flatnonzero(gaps_ns >= thresholds.gap_ns)
    for index in np.flatnonzero(np.diff(edges) >= thresholds.burst_losses):
        span = slice(edges[index], edges[index + 1])
        burst = batch[span]
        lost_a_window = np.bincount(burst.flow)[burst.flow] > thresholds.window_losses
        is_hole = lost_a_window & ~burst.skips.any()
        causes[span] = np.where(is_hole, Cause.BLACKHOLE, Cause.CONGESTION)
    return causes


def blame_congestion(
    losses: Evidence, causes: Ints, congested_ns: Ints, thresholds: Thresholds
) -> Ints:
    """A link that feeds a full queue lightly loses in no bursts of its own, but during others'.

    `congested_ns` are the times, in order, of the box's losses to congestion on all its links.
    """
    first, last = (
        np.searchsorted(congested_ns, losses.time_ns + side * thresholds.gap_ns) for side in (-1, 1)
    )
    return np.where((causes == Cause.UNKNOWN) & (first < last), Cause.CONGESTION, causes)


def classify_long_term(losses: Evidence, causes: Ints, thresholds: Thresholds) -> Ints:
    """Algorithm 11: fills in what Algorithm 10 left of `causes`, over several batches."""
    causes, flow = causes.copy(), losses.flow
    unknown = causes == Cause.UNKNOWN
    is_steady = np.bincount(flow, unknown) >= thresholds.steady_losses
    is_unbroken = np.bincount(flow, losses.follows) == np.bincount(flow) - 1
    causes[unknown & (is_steady & is_unbroken)[flow]] = Cause.BLACKHOLE

    rest = causes == Cause.UNKNOWN
    if rest.sum() >= _LEAST_SAMPLE and losses.syn[rest].mean() > thresholds.syn_share:
        causes[rest & losses.syn] = Cause.BLACKHOLE
        rest &= ~losses.syn
    if (count := int(rest.sum())) >= _LEAST_SAMPLE:
        per_interval, _ = np.histogram(losses.time_ns[rest], count)
        if (per_interval > 0).mean() > thresholds.spread_share:
            causes[rest] = Cause.RANDOM
    return causes
