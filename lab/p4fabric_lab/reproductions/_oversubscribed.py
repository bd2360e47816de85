"""The fat tree of Zats's dissertation: 128 servers, oversubscribed by two at each of two tiers."""

from collections.abc import Mapping, Sequence
from itertools import product

from p4fabric_lab.reproductions._scenarios import cables, numbered, racked

PODS, _EDGES, _CORES_PER_AGG, _HOSTS_PER_EDGE = 4, 4, 2, 8
HOSTS = numbered("h", PODS * _EDGES * _HOSTS_PER_EDGE)
CORE_LINKS = PODS * _EDGES * _CORES_PER_AGG
EDGE_PORTS = _HOSTS_PER_EDGE + _EDGES


def fat_tree(
    rate: str, delay: str, host_delay: str, missing: Sequence[str] = ()
) -> Mapping[str, object]:
    access, links = racked(HOSTS, numbered("edge", PODS * _EDGES)), []
    for pod, index in product(range(PODS), range(_EDGES)):
        agg = f"agg{pod * _EDGES + index + 1}"
        links += [(f"edge{pod * _EDGES + n + 1}", agg) for n in range(_EDGES)]
        links += [(agg, f"core{index * _CORES_PER_AGG + n + 1}") for n in range(_CORES_PER_AGG)]
    return {
        "hosts": HOSTS,
        "switches": list(dict.fromkeys(peer for _, peer in access + links)),
        "links": [
            *cables(access, rate, host_delay),
            *cables((ends for ends in links if ends != missing), rate, delay),
        ],
    }
