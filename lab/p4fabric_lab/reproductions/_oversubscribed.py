"""The fat tree of Zats's dissertation: 128 servers, oversubscribed by two at each of two tiers."""

from collections.abc import Mapping, Sequence
from itertools import product

PODS, _EDGES, _CORES_PER_AGG, _HOSTS_PER_EDGE = 4, 4, 2, 8
HOSTS = [f"h{n + 1}" for n in range(PODS * _EDGES * _HOSTS_PER_EDGE)]
CORE_LINKS = PODS * _EDGES * _CORES_PER_AGG
EDGE_PORTS = _HOSTS_PER_EDGE + _EDGES


def fat_tree(
    rate: str, delay: str, host_delay: str, missing: Sequence[str] = ()
) -> Mapping[str, object]:
    links = [(host, f"edge{n // _HOSTS_PER_EDGE + 1}") for n, host in enumerate(HOSTS)]
    for pod, index in product(range(PODS), range(_EDGES)):
        agg = f"agg{pod * _EDGES + index + 1}"
        links += [(f"edge{pod * _EDGES + n + 1}", agg) for n in range(_EDGES)]
        links += [(agg, f"core{index * _CORES_PER_AGG + n + 1}") for n in range(_CORES_PER_AGG)]
    return {
        "hosts": HOSTS,
        "switches": list(dict.fromkeys(peer for _, peer in links)),
        "links": [
            {"ends": list(ends), "rate": rate, "delay": host_delay if ends[0] in HOSTS else delay}
            for ends in links
            if ends != missing
        ],
    }
