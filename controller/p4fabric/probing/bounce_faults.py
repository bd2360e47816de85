"""Faulty switches and links, from how many of each path's probes came back.

As in NetBouncer's figure 3, a switch without one perfect path is faulty, and the solver is given
the paths that avoid such switches. The paper counts on hundreds of paths a link to average out the
luck of sampling. A small fabric has four, so here a suspect must also pass a likelihood-ratio test.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from p4fabric.probing.bounce_plan import NONE, BouncePlan
from p4fabric.probing.link_success import link_success

Counts = NDArray[np.integer]
Chances = NDArray[np.floating]

USUAL_THRESHOLD = 0.001
_ODDS = 1000  # against chance, for each link that might have been accused
_LEAST_CHANCE = 1e-9


class Faults(NamedTuple):
    """Indexes into the topology's switches and links, and into the plan's paths."""

    switches: list[int]
    links: list[int]
    dead_paths: list[int]  # none of whose probes came back, though no link or switch is to blame
    loss: Chances  # by link, there and back; NaN if it was not measured, or is a faulty switch's


def find_faults(
    plan: BouncePlan, sent: Counts, returned: Counts, threshold: float = USUAL_THRESHOLD
) -> Faults:
    """Counts are by path. A link is healthy if it loses no more than `threshold`."""
    enough = np.log(_ODDS * len(plan.ends))
    switches = [
        switch
        for switch in _without_a_perfect_path(plan, sent, returned)
        if _every_link_loses(plan, switch, sent, returned, threshold, enough)
    ]
    is_set_aside = plan.links_of(switches)
    if switches:
        sent = sent.copy()
        for link in np.flatnonzero(is_set_aside).tolist():
            sent[plan.paths_over(link)] = 0
    is_measured = sent > 0
    observed = np.full(len(sent), np.nan, np.float32)
    np.divide(returned, sent, out=observed, where=is_measured, dtype=np.float32)
    success = link_success(plan, observed, threshold)

    known = np.nan_to_num(success, nan=1)
    expected = np.multiply.reduceat(
        known.astype(np.float32)[plan.paths.indices], plan.paths.indptr[:-1]
    )
    # What every path loses a little of, which the solver has overlooked.
    due = (sent * expected).sum(dtype=float)
    healthy = min(1, returned.sum(where=is_measured) / due if due else 1) * (1 - threshold)
    links = [
        link
        for link in np.flatnonzero(known < 1 - threshold).tolist()
        if _is_convicted(plan, link, sent, returned, known, healthy, enough)
    ]
    silent = np.flatnonzero(is_measured & (returned == 0))
    silent = silent[~(plan.paths[silent] @ np.isin(np.arange(len(known)), links))]
    surprise = -xlogy(sent[silent], 1 - healthy * expected[silent])
    dead_paths = silent[surprise > np.log(_ODDS * len(sent))].tolist()

    surrounded = _surrounded(plan, links, is_set_aside)
    is_theirs = plan.links_of(surrounded)
    return Faults(
        sorted(switches + surrounded),
        [link for link in links if not is_theirs[link]],
        dead_paths,
        np.where(is_theirs, np.nan, 1 - success),
    )


def _without_a_perfect_path(plan: BouncePlan, sent: Counts, returned: Counts) -> list[int]:
    is_good = plan.by_link @ ((sent > 0) & (returned >= sent))
    switches: list[int] = np.setdiff1d(plan.ends, np.append(plan.ends[is_good], NONE)).tolist()
    return switches


def _log_ratios(sent: Counts, returned: Counts, lossy: Chances, healthy: Chances) -> Chances:
    """By path, how much better one chance of success explains its counts than the other."""
    lossy, healthy = (np.clip(p, _LEAST_CHANCE, 1 - _LEAST_CHANCE) for p in (lossy, healthy))
    ratios: Chances = xlogy(returned, lossy / healthy)
    ratios += (sent - returned) * np.log((1 - lossy) / (1 - healthy))
    return ratios


def _every_link_loses(
    plan: BouncePlan, switch: int, sent: Counts, returned: Counts, threshold: float, enough: float
) -> bool:
    """Or one faulty link and a stray loss on each other path would condemn its switch."""
    evidence = []
    for link in np.flatnonzero(plan.links_of([switch])).tolist():
        paths = plan.paths_over(link)
        if total := sent[paths].sum():
            healthy = (1 - threshold) ** np.diff(plan.paths[paths].indptr)
            lossy = np.minimum(returned[paths].sum() / total, healthy)
            evidence.append(_log_ratios(sent[paths], returned[paths], lossy, healthy).sum())
    return bool(min(evidence, default=0) > enough)


def _is_convicted(
    plan: BouncePlan,
    link: int,
    sent: Counts,
    returned: Counts,
    success: Chances,
    healthy: float,
    enough: float,
) -> bool:
    """Its loss must be beyond chance, and show also on the paths that avoid any one other link."""
    paths = plan.paths_over(link)
    paths = paths[sent[paths] > 0]
    rows = plan.paths[paths]
    factors = np.where(rows.indices == link, 1, success[rows.indices])
    without = healthy * np.multiply.reduceat(factors, rows.indptr[:-1])
    ratios = _log_ratios(sent[paths], returned[paths], without * success[link], without)
    _, other, shared = np.unique(rows.indices, return_inverse=True, return_counts=True)
    on_shared = np.bincount(other, np.repeat(ratios, np.diff(rows.indptr)))
    total = ratios.sum()
    return bool(total > enough and (total - on_shared[shared < len(paths)] > 0).all())


def _surrounded(plan: BouncePlan, links: list[int], is_set_aside: NDArray[np.bool_]) -> list[int]:
    """Switches that had a perfect path by luck, but of whose links none is healthy."""
    is_bad = is_set_aside.copy()
    is_bad[links] = True
    switches, faulty_links = np.unique(plan.ends[links], return_counts=True)
    suspects = switches[(faulty_links > 1) & (switches != NONE)]
    surrounded: list[int] = np.setdiff1d(suspects, plan.ends[~is_bad]).tolist()
    return surrounded
