"""Past the papers: the combination that serves short flows best, beside HPCC alone.

It is chosen on some seeds and a small fabric, and judged on others and the HPCC paper's fabric.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from p4fabric_lab.console import Grid
from p4fabric_lab.inputs.presets import PRESETS
from p4fabric_lab.report.charts import slowdown_by_size
from p4fabric_lab.report.comparisons import slowdown_comparison
from p4fabric_lab.reproductions import Claim, ScenarioKeys, Simulate, Study, at_most
from p4fabric_lab.reproductions._figures import bars, grid
from p4fabric_lab.reproductions._measures import SLOWDOWN, pooled
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.parts import Chart, Line, Part

PAPER = "No paper: p4fabric's own presets, beside HPCC (Li et al., SIGCOMM 2019)"
_CHOOSING_SEEDS, _HELD_OUT_SEEDS = (1, 2), (101, 102, 103)
_ARRIVALS = {"hadoop": "2ms", "web_search": "4ms"}
_SMALL_FABRIC = {
    "fat_tree": {
        **{"k": 4, "hosts_per_edge": 8},
        **{"rate": "100Gbps", "uplink_rate": "400Gbps", "delay": "1us"},
    }
}
_SHORT, _LONG = "short p99", "long mean"
_AIMS = {_SHORT: 0.5, _LONG: 1.05}  # over HPCC's
_AS_GOOD = 1.1  # short flows' slowdown over the best's, within which long flows decide
_BASELINE, _PRESET = "HPCC alone", "low_latency"
_REORDERS = "reorders"
_RANKS: Mapping[str, tuple[Mapping[str, str], ScenarioKeys]] = {
    "FIFO": ({}, {}),
    "AFQ": ({}, {"scheduler": {"kind": "afq"}}),
    "least sent": ({"size_hint": "age"}, {"scheduler": {"kind": "shortest_first"}}),
    "least left": ({"size_hint": "remaining"}, {"scheduler": {"kind": "shortest_first"}}),
}


@dataclass(frozen=True)
class _Candidate:
    """One with a `flaw` is measured, but cannot be a preset."""

    keys: ScenarioKeys
    flaw: str = ""


def _combined(
    kind: str, rank: str, features: Mapping[str, object] = {}, **more: object
) -> ScenarioKeys:
    hint, scheduler = _RANKS[rank]
    transport = {"kind": kind, "ack_priority": True, **hint, **more}
    return {"transport": transport, "features": {**scheduler, **features}}


def _candidates() -> Iterator[tuple[str, _Candidate]]:
    for kind, rank in product(("hpcc", "powertcp"), _RANKS):
        flaw = _REORDERS if rank == "least left" else ""
        yield f"{kind}, {rank}", _Candidate(_combined(kind, rank), flaw)
        for balancer in {"AFQ": ["conga"], "least sent": ["conga", "flowlet"]}.get(rank, []):
            keys = _combined(kind, rank, {"load_balancer": balancer})
            yield f"{kind}, {rank}, {balancer}", _Candidate(keys)
    yield "hpcc, least sent, eta 0.99", _Candidate(_combined("hpcc", "least sent", eta=0.99))
    keys = _combined("powertcp", "least sent", additive_increase="10KB")
    yield "powertcp, least sent, increase 10 KB", _Candidate(keys, "fits one rate and delay")
    # Stamps need one path, and drop notices need TCP. So these three have DCTCP in their place.
    keys = _combined("dctcp", "least sent", {"load_balancer": "scatter"}, recovery="irn")
    yield "dctcp, least sent, scatter", _Candidate(keys, _REORDERS)
    keys = _combined("dctcp", "FIFO", {"load_balancer": "detail"}, recovery="irn")
    yield "dctcp, FIFO, detail", _Candidate({**keys, "pfc": True}, _REORDERS)
    keys = _combined("dctcp", "FIFO", {"fastlane": {}}, framing="tcp", handshake=False)
    yield "dctcp, FIFO, drop notices", _Candidate(keys)


def _workload(sizes: str, senders: int) -> ScenarioKeys:
    stop = _ARRIVALS[sizes]
    poisson = {"sizes": sizes, "load": 0.3, "stop": stop}
    incast = {"senders": senders, "size": "500KB", "load": 0.02, "stop": stop}
    return {"traffic": [{"poisson": poisson}, {"incast": incast}]}


def _run(
    simulate: Simulate,
    shared: ScenarioKeys,
    systems: Mapping[str, ScenarioKeys],
    seeds: Sequence[int],
) -> dict[str, list[Database]]:
    cases = {(name, seed): {**systems[name], "seed": seed} for name in systems for seed in seeds}
    runs = simulate.each(cases, shared)
    return {name: [runs[name, seed] for seed in seeds] for name in systems}


def _slowdowns(runs: Sequence[Database]) -> dict[str, float]:
    """Over the flows of all the runs. One that did not finish makes them NaN."""
    return {
        _SHORT: float(np.percentile(pooled(runs, SLOWDOWN, "size_bytes < 1e5"), 99)),
        _LONG: float(pooled(runs, SLOWDOWN, "size_bytes >= 1e6").mean()),
    }


def _over(ours: Mapping[str, float], baseline: Mapping[str, float]) -> dict[str, float]:
    return {measure: ours[measure] / baseline[measure] for measure in _AIMS}


def choose(worst: Mapping[str, Mapping[str, float]]) -> str:
    """The gentlest on long flows, of those that meet their aim and are about the best for short."""
    fit = [name for name in worst if worst[name][_LONG] <= _AIMS[_LONG]]
    best = min(worst[name][_SHORT] for name in fit)
    close = [name for name in fit if worst[name][_SHORT] <= _AS_GOOD * best]
    return min(close, key=lambda name: worst[name][_LONG])


def _search(simulate: Simulate) -> Iterator[Claim | Part]:
    candidates = {_BASELINE: _Candidate({}), **dict(_candidates())}
    systems = {name: each.keys for name, each in candidates.items()}
    ratios: dict[str, dict[str, dict[str, float]]] = {name: {} for name in candidates}
    for sizes in _ARRIVALS:
        shared = {"topology": _SMALL_FABRIC, **_workload(sizes, 30)}
        runs = _run(simulate, shared, systems, _CHOOSING_SEEDS)
        baseline = _slowdowns(runs[_BASELINE])
        for name, each in runs.items():
            ratios[name][sizes] = _over(_slowdowns(each), baseline)
    worst = {
        name: {m: float(np.max([each[m] for each in by_sizes.values()])) for m in _AIMS}
        for name, by_sizes in ratios.items()
    }
    best = choose({name: worst[name] for name, each in candidates.items() if not each.flaw})
    yield Claim(
        "the best combination", "none", best, systems[best] == PRESETS[_PRESET], f"is {_PRESET}"
    )
    by_measure = {measure: {name: worst[name][measure] for name in worst} for measure in _AIMS}
    yield bars(by_measure, "slowdown over HPCC's", "Each in the workload where it does worse.")
    columns = [f"{sizes}: {measure}" for sizes, measure in product(_ARRIVALS, _AIMS)]
    rows = [
        (name, *(f"{ratios[name][s][m]:.3f}" for s, m in product(_ARRIVALS, _AIMS)), each.flaw)
        for name, each in candidates.items()
    ]
    yield Grid(("over HPCC's", *columns, "no preset, as it"), rows, columns)
    yield Line(
        "ACKs go first in all but the first. HPCC and PowerTCP are refused with a path for each "
        "packet and with drop notices, so those are tried with DCTCP."
    )


def _held_out(simulate: Simulate) -> Iterator[Claim | Part]:
    systems: dict[str, ScenarioKeys] = {_BASELINE: {}, _PRESET: {"preset": _PRESET}}
    for sizes in _ARRIVALS:
        shared = {"topology": "graphs/hpcc-320.yaml", **_workload(sizes, 60)}
        runs = _run(simulate, shared, systems, _HELD_OUT_SEEDS)
        slowdowns = {name: _slowdowns(each) for name, each in runs.items()}
        for measure, ratio in _over(slowdowns[_PRESET], slowdowns[_BASELINE]).items():
            yield at_most(
                f"{sizes}: {measure} slowdown, over HPCC's", "none", ratio, _AIMS[measure]
            )
        by_size = {name: slowdown_by_size(each[0]) for name, each in runs.items()}
        yield Chart(slowdown_comparison(by_size, 99), f"{sizes}, with seed {_HELD_OUT_SEEDS[0]}.")
        by_seed = {
            f"the ratio with seed {seed}": _over(_slowdowns([ours]), _slowdowns([alone]))
            for seed, alone, ours in zip(_HELD_OUT_SEEDS, *runs.values(), strict=True)
        }
        yield grid(slowdowns | by_seed, f"slowdown, {sizes}")


def _listed(seeds: Sequence[int]) -> str:
    return ", ".join(map(str, seeds))


STUDIES = (
    Study(
        "search",
        "Combinations of transport, ranks, balancing and drop notices",
        f"64 hosts, and seeds {_listed(_CHOOSING_SEEDS)}. Short flows are under 100 KB, and long "
        "ones 1 MB or more.",
        _search,
    ),
    Study(
        "held-out",
        f"{_PRESET} beside HPCC, at 30% load with 60-to-1 incasts",
        f"320 hosts, and seeds {_listed(_HELD_OUT_SEEDS)}. Flows arrive for 2 ms (Hadoop) or "
        "4 ms (web search).",
        _held_out,
    ),
)
