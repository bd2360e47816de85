"""Weights for next hops, from the capacity that is left towards a leaf.

After Zhou et al., "WCMP" (EuroSys 2014). A switch can pass on the sum of what its next hops can
take. It shares that among the links that feed it, by their rates, and no link takes more than its
own rate. So a switch that has lost a way onward is sent less, however far upstream the choice is.
"""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from p4fabric.routing.ways import Group, members
from p4fabric.topology import Port

_BUCKETS_PER_PORT = 16


def capacities_bps(
    links: Sequence[Port], leads: NDArray[np.bool_], sources: Collection[str]
) -> NDArray[np.float64]:
    """By link and leaf, as `leads` says which are next hops.

    A link that no traffic from `sources` can reach is worth its rate.
    """
    names = dict.fromkeys(name for link in links for name in (link.node, link.peer))
    index = {name: number for number, name in enumerate(names)}
    nodes, peers = np.array([(index[n.node], index[n.peer]) for n in links], int).reshape(-1, 2).T
    rates_bps, shape = np.array([float(link.rate_bps) for link in links]), (len(index), len(links))
    leaving, entering = (
        csr_array((rates_bps, (ends, np.arange(len(links)))), shape) for ends in (nodes, peers)
    )
    is_source = np.array([name in sources for name in names], bool)[:, None]
    used = leads & is_source[nodes]
    while True:
        feeding_bps = entering @ used
        used, before = leads & (is_source | (feeding_bps > 0))[nodes], used
        if np.array_equal(used, before):
            break
    # The share of what feeds it that each switch can pass on. Each round settles one more tier.
    shares, is_end = np.ones(feeding_bps.shape), (leaving @ used == 0) | (feeding_bps == 0)
    for _ in names:
        onward_bps = leaving @ (shares[peers] * used)
        shares, last = (
            np.where(is_end, 1, onward_bps / np.maximum(feeding_bps, 1)).clip(0, 1),
            shares,
        )
        if np.array_equal(shares, last):
            break
    return np.where(used, rates_bps[:, None] * shares[peers], rates_bps[:, None])


def weighted_groups(
    links: Sequence[Port], groups: Mapping[str, Mapping[Group, int]], leaves: Collection[str]
) -> dict[str, dict[Group, int]]:
    """Each switch's groups, split and weighted by capacity. A group has a bit for each leaf."""
    row_of = {(link.node, link.number): row for row, link in enumerate(links)}
    blocks = [
        (switch, group, bits, np.ix_([row_of[switch, n] for n in group], list(members(bits))))
        for switch, its_groups in groups.items()
        for group, bits in its_groups.items()
    ]
    leads = np.zeros((len(links), len(leaves)), bool)
    for *_, block in blocks:
        leads[block] = True
    capacities = capacities_bps(links, leads, leaves)
    weighed: dict[str, Counter[Group]] = {switch: Counter() for switch in groups}
    weigh = cache(lambda group, weights: weighted_group(dict(zip(group, weights, strict=True))))
    for switch, group, bits, block in blocks:
        weights = capacities[block]
        if (weights == weights[0]).all():
            weighed[switch][group] += bits
            continue
        for leaf, column in zip(members(bits), weights.T.tolist(), strict=True):
            weighed[switch][weigh(group, tuple(column))] += 1 << leaf
    # Groups get their ids in this order, so it follows from the leaves alone.
    return {
        switch: dict(sorted(found.items(), key=lambda item: item[1] & -item[1]))
        for switch, found in weighed.items()
    }


def weighted_group(weights: Mapping[int, float]) -> Group:
    """Port numbers, repeated by weight to fill a power of two of buckets. Equals occur once."""
    if math.isclose(min(weights.values()), max(weights.values())):
        return tuple(weights)
    buckets = 1 << (len(weights) * _BUCKETS_PER_PORT).bit_length()
    total = sum(weights.values())
    shares = {port: buckets * weight / total for port, weight in weights.items()}
    counts = {port: int(share) for port, share in shares.items()}
    by_remainder = sorted(shares, key=lambda port: round(counts[port] - shares[port], 9))
    for port in by_remainder[: buckets - sum(counts.values())]:
        counts[port] += 1
    return tuple(port for port, count in counts.items() for _ in range(count))
