"""Weights for next hops, from the capacity that is left towards a leaf.

After Zhou et al., "WCMP" (EuroSys 2014). A switch can pass on the sum of what its next hops can
take. It shares that among the links that feed it, by their rates, and no link takes more than its
own rate. So a switch that has lost a way onward is sent less, however far upstream the choice is.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from p4fabric.routing.ways import Group
from p4fabric.topology import Port

_BUCKETS_PER_PORT = 16


def capacities_bps(
    next_hops: Mapping[str, Sequence[Port]], sources: Iterable[str]
) -> dict[Port, float]:
    """`next_hops` lead to one leaf. The result has the ports that `sources` can use."""
    used: dict[str, Sequence[Port]] = {}
    reached = list(sources)
    while reached:
        if (switch := reached.pop()) not in used:
            used[switch] = next_hops.get(switch, ())
            reached += [port.peer for port in used[switch]]
    feeding_bps: Counter[str] = Counter()
    for ports in used.values():
        for port in ports:
            feeding_bps[port.peer] += port.rate_bps

    @cache
    def onward_bps(switch: str) -> float:
        return sum(map(capacity_bps, used[switch])) if used[switch] else math.inf

    def capacity_bps(port: Port) -> float:
        return port.rate_bps * min(1, onward_bps(port.peer) / feeding_bps[port.peer])

    return {port: capacity_bps(port) for ports in used.values() for port in ports}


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
