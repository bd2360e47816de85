"""Figures 2.5, 2.15 and 2.19: flows that never end."""

from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np

from p4fabric_lab.reproductions import Claim, ScenarioKeys, Simulate, Study, at_least, at_most
from p4fabric_lab.reproductions._figures import compared
from p4fabric_lab.reproductions._measures import number, percent_less
from p4fabric_lab.reproductions.presto.testbed import (
    ECMP,
    HOSTS,
    OPTIMAL,
    PATTERNS,
    PRESTO,
    RACK,
    SYSTEMS,
    Pairs,
    percent_of_packets,
    scenario,
    transfer,
)
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.parts import Line, Part

_SEEDS = range(1, 11)
_WARM_UP_MS, _END_MS = 7, 12
_SAMPLED = {"record": ["throughput"], "queue_interval": "1ms"}
_STAGE_MS = 15
_ENDLESS_BYTES = 10**11


def _elephants(pairs: Pairs) -> list[ScenarioKeys]:
    return [transfer(src, dst, _ENDLESS_BYTES) for src, dst in pairs]


def _goodput_gbps(run: Database, since_ms: float, until_ms: float) -> float:
    """The mean of the elephants'."""
    sql = f"""SELECT coalesce(sum(bytes), 0) / (SELECT count(*) FROM flows) FROM throughput
              WHERE time_ns >= {since_ms * 10**6} AND time_ns < {until_ms * 10**6}"""
    return 8 * number(run, sql) / (until_ms - since_ms) / 10**6


def _elephant_runs(simulate: Simulate, pattern: str, system: str, **keys: object) -> list[Database]:
    """A seed draws the pairs, and their ports, which is all that ECMP's hash goes by."""
    keys |= {"duration": f"{_END_MS}ms", **_SAMPLED}
    draws = {seed: PATTERNS[pattern](np.random.default_rng(seed)) for seed in _SEEDS}
    return simulate([scenario(system, _elephants(draws[s]), seed=s, **keys) for s in _SEEDS])


def _mean_gbps(runs: Sequence[Database]) -> float:
    return fmean(_goodput_gbps(run, _WARM_UP_MS, _END_MS) for run in runs)


def _reordering(simulate: Simulate) -> Iterator[Claim | Part]:
    for pattern in PATTERNS:
        runs = _elephant_runs(simulate, pattern, PRESTO)
        exposed = percent_of_packets(runs, "exposed_packets")
        yield at_most(f"{pattern}: % of packets that TCP gets out of order", "none", exposed, 0.1)
        arrived = percent_of_packets(runs, "reordered_packets")
        yield Line(f"With {pattern} traffic, {arrived:.0f}% arrive out of order.")
    unbuffered = {"load_balancer": {"kind": "presto", "reorder_buffer": False}}
    with_gbps = _mean_gbps(_elephant_runs(simulate, "stride", PRESTO))
    without_gbps = _mean_gbps(_elephant_runs(simulate, "stride", PRESTO, features=unbuffered))
    yield Line(
        f"Stride runs at {with_gbps:.2f} Gb/s with the buffer, and {without_gbps:.2f} without. "
        "The paper's two flows ran at 9.3 and 4.6, in part for want of CPU, which is not modelled."
    )


def _throughput(simulate: Simulate) -> Iterator[Claim | Part]:
    gbps = {
        system: {each: _mean_gbps(_elephant_runs(simulate, each, system)) for each in PATTERNS}
        for system in SYSTEMS
    }
    for pattern, ours in gbps[PRESTO].items():
        below = percent_less(ours, gbps[OPTIMAL][pattern])
        yield at_most(f"{pattern}: % below one switch", "1 to 4", below, 4)
        above = -percent_less(ours, gbps[ECMP][pattern])
        yield at_least(f"{pattern}: % above ECMP", "38 to 72", above, 38)
    yield from compared(gbps, "mean goodput (Gb/s)", "Elephants, by the pattern of their pairs.")


def _failure(simulate: Simulate) -> Iterator[Claim | Part]:
    """A stage lasts while the controller is kept away. Its first third is left out."""
    faults = [
        {"link_down": {"link": ["leaf1", "spine1"], "at": f"{_STAGE_MS}ms"}},
        {"controller_down": {"at": f"{_STAGE_MS}ms", "until": f"{2 * _STAGE_MS}ms"}},
    ]
    outward = [(n, HOSTS - RACK + n) for n in range(RACK)]
    ways = {"leaf1 to leaf4": outward, "leaf4 to leaf1": [(b, a) for a, b in outward]}
    keys = {"faults": faults, "duration": f"{3 * _STAGE_MS}ms", "transport": "cubic", **_SAMPLED}
    runs = simulate.each({w: scenario(PRESTO, _elephants(ways[w]), **keys) for w in ways})
    stages = {}
    for way, run in runs.items():
        intact, failover, weighted = (
            _goodput_gbps(run, (stage + 1 / 3) * _STAGE_MS, (stage + 1) * _STAGE_MS)
            for stage in range(3)
        )
        # Failover puts two trees of the four on one link. Weights then fill the three links left.
        for stage, gbps, share in (("failover", failover, 1 / 2), ("weights", weighted, 3 / 4)):
            metric = f"{way}: % of the intact rate, with {stage}"
            yield at_least(metric, "reasonable", 100 * gbps / intact, 90 * share)
        stages[way] = {"intact": intact, "failover": failover, "weights": weighted}
    yield from compared(stages, "mean goodput (Gb/s)", "Before and after leaf1 loses a link.")


_SCALED = f"{len(_SEEDS)} runs of {_END_MS} ms, where the paper has 20 of 10 s."
REORDERING = Study(
    "2.5", "The reordering that TCP sees", f"the traffic of 2.15. {_SCALED}", _reordering
)
THROUGHPUT = Study("2.15", "Elephants", _SCALED, _throughput)
FAILURE = Study(
    "2.19", "A link fails", f"each stage lasts {_STAGE_MS} ms, so TCP's time-out is 1 ms.", _failure
)
