"""Past the papers: the combination that serves short flows best, beside HPCC alone.

It is chosen on one seed and a small fabric, and judged on other seeds and the HPCC paper's fabric.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from p4fabric_lab.console import Grid
from p4fabric_lab.inputs.presets import PRESETS
from p4fabric_lab.reproductions import Claim, ScenarioKeys, Simulate, Study, at_most
from p4fabric_lab.results.database import Database

PAPER = "No paper: p4fabric's own presets, beside HPCC (Li et al., SIGCOMM 2019)"
_SHORT_BYTES, _LONG_BYTES = 100_000, 1_000_000
_MOST_LONG_RATIO = 1.05
_ARRIVALS = {"hadoop": "2ms", "web_search": "4ms"}
_SMALL_FABRIC = {
    "fat_tree": {
        **{"k": 4, "hosts_per_edge": 8},
        **{"rate": "100Gbps", "uplink_rate": "400Gbps", "delay": "1us"},
    }
}
_RANKS: Mapping[str, tuple[dict[str, str], dict[str, object]]] = {
    "FIFO": ({}, {}),
    "AFQ": ({}, {"scheduler": {"kind": "afq"}}),
    "least sent": ({"size_hint": "age"}, {"scheduler": {"kind": "shortest_first"}}),
    "least left": ({"size_hint": "remaining"}, {"scheduler": {"kind": "shortest_first"}}),
}


class _Slowdowns(NamedTuple):
    short_p99: float
    long_mean: float


def _candidates() -> dict[str, ScenarioKeys]:
    """ACKs go first in all of them. Stamps need one path, which rules spraying out."""
    found: dict[str, ScenarioKeys] = {}
    for kind, (rank, (hint, features)) in product(("hpcc", "powertcp"), _RANKS.items()):
        transport = {"kind": kind, "ack_priority": True, **hint}
        found[f"{kind}, {rank}"] = {"transport": transport, "features": features}
        if kind == "hpcc" and rank == "least sent":
            balanced = {**features, "load_balancer": {"kind": "flowlet"}}
            found[f"{kind}, {rank}, flowlets"] = {"transport": transport, "features": balanced}
    return found


def _scenario(topology: object, senders: int, sizes: str, seed: int) -> dict[str, object]:
    stop = _ARRIVALS[sizes]
    traffic = [
        {"poisson": {"sizes": sizes, "load": 0.3, "stop": stop}},
        {"incast": {"senders": senders, "size": "500KB", "load": 0.02, "stop": stop}},
    ]
    return {"topology": topology, "seed": seed, "traffic": traffic}


def _slowdowns(runs: Sequence[Database]) -> _Slowdowns:
    """Over the flows of all the runs. One that did not finish makes them NaN."""
    query = "SELECT size_bytes, fct_ns / ideal_fct_ns FROM flows"
    rows = [list(row.values()) for run in runs for row in run.rows(query)]
    sizes, slowdowns = np.array(rows, float).T
    short, long = slowdowns[sizes < _SHORT_BYTES], slowdowns[sizes >= _LONG_BYTES]
    return _Slowdowns(float(np.percentile(short, 99)), float(long.mean()))


def _search(simulate: Simulate) -> Iterator[Claim | Grid]:
    candidates = {"hpcc alone": {}, **_candidates()}
    bases = [_scenario(_SMALL_FABRIC, 30, sizes, 1) for sizes in _ARRIVALS]
    runs = iter(simulate([{**base, **keys} for keys in candidates.values() for base in bases]))
    found = {name: np.array([_slowdowns([next(runs)]) for _ in bases]) for name in candidates}
    # By workload, short and long flows' slowdown over HPCC's. The worse workload counts.
    worst = {name: (each / found["hpcc alone"]).max(axis=0) for name, each in found.items()}
    best = min((n for n in worst if worst[n][1] <= _MOST_LONG_RATIO), key=lambda n: worst[n][0])
    is_shipped = candidates[best] == PRESETS["low_latency"]
    yield Claim("the best combination", "none", best, is_shipped, "is low_latency")
    headers = "combination", *(f"{s}: {m}" for s in _ARRIVALS for m in ("short p99", "long mean"))
    rows = [(name, *(f"{value:.2f}" for value in each.flat)) for name, each in found.items()]
    yield Grid(headers, rows, headers[1:])


def _held_out(simulate: Simulate) -> Iterator[Claim]:
    for sizes in _ARRIVALS:
        bases = [_scenario("graphs/hpcc-320.yaml", 60, sizes, seed) for seed in (2, 3)]
        runs = simulate([*bases, *({**base, "preset": "low_latency"} for base in bases)])
        alone, preset = _slowdowns(runs[: len(bases)]), _slowdowns(runs[len(bases) :])
        for name, was, now, most in (
            ("short flows' p99", alone.short_p99, preset.short_p99, 0.5),
            ("long flows' mean", alone.long_mean, preset.long_mean, _MOST_LONG_RATIO),
        ):
            metric = f"{sizes}: {name} slowdown, {now:.2f} over HPCC's {was:.2f}"
            yield at_most(metric, "none", now / was, most)


STUDIES = (
    Study(
        "search",
        "Combinations of transport, ranks and balancing",
        "64 hosts and seed 1. Short flows are under 100 KB, and long ones 1 MB or more.",
        _search,
    ),
    Study(
        "held-out",
        "low_latency beside HPCC, at 30% load with 60-to-1 incasts",
        "320 hosts, and seeds 2 and 3. Flows arrive for 2 ms (Hadoop) or 4 ms (web search).",
        _held_out,
    ),
)
