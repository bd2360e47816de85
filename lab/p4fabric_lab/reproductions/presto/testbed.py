"""The paper's 16 hosts, the systems that it compares, and its patterns of traffic."""

from collections.abc import Callable, Iterable, Sequence
from itertools import product
from pathlib import Path

import numpy as np

from p4fabric_lab.reproductions import ScenarioKeys
from p4fabric_lab.reproductions._measures import number
from p4fabric_lab.reproductions._scenarios import cables, flow, numbered, racked
from p4fabric_lab.results.database import Database

HOSTS, RACK = 16, 4
ECMP, PRESTO, OPTIMAL = SYSTEMS = "ECMP", "Presto", "one switch"

Pairs = list[tuple[int, int]]

# The paper gives none of these. A host's delay stands for its software.
_HOST_DELAY, _FABRIC_DELAY = "20us", "1us"
_BUFFER = "9MB"
# The paper's connections last, so a transfer finds one open, with a window of a few round trips.
_LINUX = {
    "kind": str(Path(__file__).with_name("hystart.py")),
    "framing": "tcp",
    "handshake": False,
    "timeout": "200ms",
    "parameters": {"initial_window": 256},
}


def _topology(system: str) -> ScenarioKeys:
    if system == OPTIMAL:
        return {"star": {"hosts": HOSTS, "rate": "10Gbps", "delay": _HOST_DELAY}}
    hosts, leaves, spines = numbered("h", HOSTS), numbered("leaf", RACK), numbered("spine", RACK)
    links = cables(racked(hosts, leaves), "10Gbps", _HOST_DELAY)
    links += cables(product(leaves, spines), "10Gbps", _FABRIC_DELAY)
    return {"hosts": hosts, "switches": leaves + spines, "links": links}


def scenario(system: str, traffic: Sequence[ScenarioKeys], **keys: object) -> ScenarioKeys:
    return {
        "topology": _topology(system),
        "buffer": _BUFFER,
        "transport": _LINUX,
        "features": {"load_balancer": "presto"} if system == PRESTO else {},
        "traffic": list(traffic),
        **keys,
    }


def transfer(src: int, dst: int, size_bytes: int, start_ns: int = 0) -> ScenarioKeys:
    return flow(f"h{src + 1}", f"h{dst + 1}", size_bytes, start_ns)


def in_other_racks(sources: Iterable[int], random: np.random.Generator) -> Pairs:
    return [(s, int(s // RACK * RACK + random.integers(RACK, HOSTS)) % HOSTS) for s in sources]


def _bijection(random: np.random.Generator) -> Pairs:
    while True:
        pairs = list(enumerate(random.permutation(HOSTS).tolist()))
        if all(src // RACK != dst // RACK for src, dst in pairs):
            return pairs


PATTERNS: dict[str, Callable[[np.random.Generator], Pairs]] = {
    "stride": lambda _: [(n, (n + HOSTS // 2) % HOSTS) for n in range(HOSTS)],
    "random": lambda random: in_other_racks(range(HOSTS), random),
    "random bijection": _bijection,
}


def percent_of_packets(runs: Sequence[Database], column: str) -> float:
    """`column` is of the table `reordering`."""
    counted, every = (
        sum(number(run, f"SELECT sum({each}) FROM reordering") for run in runs)
        for each in (column, "packets")
    )
    return 100 * counted / every
