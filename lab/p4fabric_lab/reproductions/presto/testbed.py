"""The paper's 16 hosts, the systems that it compares, and its patterns of traffic."""

from collections.abc import Callable, Iterable, Sequence
from itertools import product
from pathlib import Path

import numpy as np

from p4fabric_lab.reproductions import ScenarioKeys
from p4fabric_lab.results.database import Database

HOSTS, RACK = 16, 4
ECMP, PRESTO, OPTIMAL = SYSTEMS = "ECMP", "Presto", "one switch"

Pairs = list[tuple[int, int]]

# The paper gives none of these. A host's delay stands for its software.
_HOST_DELAY, _FABRIC_DELAY = "20us", "1us"
_BUFFER = "9MB"
_ENDLESS_BYTES = 10**11
# The paper's connections last, so a transfer finds one open, with a window of a few round trips.
_LINUX = {
    "kind": str(Path(__file__).with_name("hystart.py")),
    "framing": "tcp",
    "handshake": False,
    "timeout": "200ms",
    "parameters": {"initial_window": 256},
}


def _topology(system: str) -> ScenarioKeys:
    hosts = [f"h{n + 1}" for n in range(HOSTS)]
    if system == OPTIMAL:
        return {"star": {"hosts": HOSTS, "rate": "10Gbps", "delay": _HOST_DELAY}}
    leaves, spines = ([f"{tier}{n + 1}" for n in range(RACK)] for tier in ("leaf", "spine"))
    links = [(host, leaves[n // RACK], _HOST_DELAY) for n, host in enumerate(hosts)]
    links += [(*ends, _FABRIC_DELAY) for ends in product(leaves, spines)]
    return {
        "hosts": hosts,
        "switches": leaves + spines,
        "links": [{"ends": ends, "rate": "10Gbps", "delay": delay} for *ends, delay in links],
    }


def scenario(system: str, traffic: Sequence[ScenarioKeys], **keys: object) -> ScenarioKeys:
    return {
        "topology": _topology(system),
        "buffer": _BUFFER,
        "transport": _LINUX,
        "features": {"load_balancer": "presto"} if system == PRESTO else {},
        "traffic": list(traffic),
        **keys,
    }


def flow(src: int, dst: int, size_bytes: int, start_ns: int = 0) -> ScenarioKeys:
    ends = {"src": f"h{src + 1}", "dst": f"h{dst + 1}"}
    return {"flow": {**ends, "size": f"{size_bytes}B", "start": f"{start_ns}ns"}}


def elephants(pairs: Iterable[tuple[int, int]]) -> list[ScenarioKeys]:
    return [flow(src, dst, _ENDLESS_BYTES) for src, dst in pairs]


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


def goodput_gbps(run: Database, since_ms: float, until_ms: float) -> float:
    """The mean of the elephants'."""
    sql = f"""
        WITH elephants AS (SELECT flow_id FROM flows WHERE size_bytes = {_ENDLESS_BYTES})
        SELECT coalesce(sum(bytes), 0) / (SELECT count(*) FROM elephants) AS bytes
        FROM throughput JOIN elephants USING (flow_id)
        WHERE time_ns >= {since_ms * 10**6} AND time_ns < {until_ms * 10**6}"""
    return 8 * float(run.row(sql)["bytes"]) / (until_ms - since_ms) / 10**6
