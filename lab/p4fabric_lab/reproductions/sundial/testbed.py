"""A fabric of the paper's size and depths. The paper does not give its wiring."""

from collections.abc import Sequence
from itertools import combinations, product
from typing import Any

from p4fabric_lab.reproductions import ScenarioKeys
from p4fabric_lab.reproductions._scenarios import cables, numbered

INTERVAL_NS = 90_000
RATE_BPS = 100 * 10**9
ROOT = "tor1_1"
PAPER_PODS = 22  # and the spines, which make a 23rd of as many switches

_SPINES, _AGGS, _TORS, _HOSTS = 12, 4, 8, 24


def paper_fabric(pods: int = PAPER_PODS) -> dict[str, Any]:
    """A Clos whose reference clock is in a rack, which puts other pods' hosts five hops from it.

    The root's pod has no domain, as no backup root could outlive it. Its aggregation switches are
    linked to each other, so that the backup root has a short second way to the root.
    """
    spines = numbered("spine", _SPINES)
    switches, hosts, links, domains = [*spines], [], [], {}
    for pod in range(1, pods + 1):
        aggs, tors = numbered(f"agg{pod}_", _AGGS), numbered(f"tor{pod}_", _TORS)
        servers = numbered(f"h{pod}_", _HOSTS)
        switches += aggs + tors
        hosts += servers
        links += [*product(aggs, spines), *product(tors, aggs)]
        links += [(server, tors[n % _TORS]) for n, server in enumerate(servers)]
        if ROOT in tors:
            links += combinations(aggs, 2)
        else:
            domains[f"pod{pod}"] = aggs + tors
    cabled = cables(links, f"{RATE_BPS}bps", "200ns")
    return {"hosts": hosts, "switches": switches, "links": cabled, "domains": domains}


def scenario(
    fabric: dict[str, Any], interval_ns: int, duration_ns: int, faults: Sequence[object]
) -> ScenarioKeys:
    """Time-outs, drift and the error of a hop are the defaults, which are the paper's."""
    return {
        "topology": fabric,
        "duration": f"{duration_ns}ns",
        "features": {"sundial": {"root": ROOT, "interval": f"{interval_ns}ns"}},
        "faults": list(faults),
    }
