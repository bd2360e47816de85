"""Presto's evaluation. Figures and tables are numbered as in the dissertation."""

from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np

from p4fabric_lab.inputs.sizes import BUILT_IN
from p4fabric_lab.reproductions import Claim, ScenarioKeys, Simulate, Study, at_least, at_most
from p4fabric_lab.reproductions.presto.linux import linux_study
from p4fabric_lab.reproductions.presto.testbed import (
    ECMP,
    HOSTS,
    OPTIMAL,
    PATTERNS,
    PRESTO,
    RACK,
    SYSTEMS,
    elephants,
    flow,
    goodput_gbps,
    in_other_racks,
    scenario,
)
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.parts import Line

PAPER = (
    "He, Rozner, Agarwal, Felter, Carter and Akella, Presto: Edge-based Load Balancing for Fast "
    "Datacenter Networks, SIGCOMM 2015; as chapter 2 of He's dissertation (Wisconsin, 2017)"
)

_SEEDS = range(1, 11)
_WARM_UP_MS, _END_MS = 7, 12
_SAMPLED = {"record": ["throughput"], "queue_interval": "1ms"}
_TRACE_SEEDS, _TRACE_MS, _LOAD, _SIZE_SCALE = (1, 2), 1000, 0.3, 10
_HOST_BYTES_PER_MS = 1_250_000
_MICE, _LARGE = "size_bytes < 100000", "size_bytes > 1000000"
_PAPERS_REDUCTIONS = {50: 9, 90: 32, 99: 56, 99.9: 60}  # by percentile
_STAGE_MS = 15


def _elephant_runs(simulate: Simulate, pattern: str, system: str, **keys: object) -> list[Database]:
    """A seed draws the pairs, and their ports, which is all that ECMP's hash goes by."""
    keys |= {"duration": f"{_END_MS}ms", **_SAMPLED}
    draws = {seed: PATTERNS[pattern](np.random.default_rng(seed)) for seed in _SEEDS}
    return simulate([scenario(system, elephants(draws[s]), seed=s, **keys) for s in _SEEDS])


def _mean_gbps(runs: Sequence[Database]) -> float:
    return fmean(goodput_gbps(run, _WARM_UP_MS, _END_MS) for run in runs)


def _percent_of_packets(runs: Sequence[Database], column: str) -> float:
    sums = [
        run.row(f"SELECT sum({column}) AS n, sum(packets) AS total FROM reordering") for run in runs
    ]
    return 100 * float(sum(each["n"] for each in sums) / sum(each["total"] for each in sums))


def _reordering(simulate: Simulate) -> Iterator[Claim | Line]:
    for pattern in PATTERNS:
        runs = _elephant_runs(simulate, pattern, PRESTO)
        exposed = _percent_of_packets(runs, "exposed_packets")
        yield at_most(f"{pattern}: % of packets that TCP gets out of order", "none", exposed, 0.1)
        arrived = _percent_of_packets(runs, "reordered_packets")
        yield Line(f"With {pattern} traffic, {arrived:.0f}% arrive out of order.")
    unbuffered = {"load_balancer": {"kind": "presto", "reorder_buffer": False}}
    with_gbps = _mean_gbps(_elephant_runs(simulate, "stride", PRESTO))
    without_gbps = _mean_gbps(_elephant_runs(simulate, "stride", PRESTO, features=unbuffered))
    yield Line(
        f"Stride runs at {with_gbps:.2f} Gb/s with the buffer, and {without_gbps:.2f} without. "
        "The paper's two flows ran at 9.3 and 4.6, in part for want of CPU, which is not modelled."
    )


def _throughput(simulate: Simulate) -> Iterator[Claim | Line]:
    for pattern in PATTERNS:
        gbps = {each: _mean_gbps(_elephant_runs(simulate, pattern, each)) for each in SYSTEMS}
        below, above = 1 - gbps[PRESTO] / gbps[OPTIMAL], gbps[PRESTO] / gbps[ECMP] - 1
        yield at_most(f"{pattern}: % below one switch", "1 to 4", 100 * below, 4)
        yield at_least(f"{pattern}: % above ECMP", "38 to 72", 100 * above, 38)
        rates = ", ".join(f"{system} {rate:.2f}" for system, rate in gbps.items())
        yield Line(f"Mean Gb/s with {pattern} traffic: {rates}.")


def _trace(seed: int, *, has_partners: bool = False) -> list[ScenarioKeys]:
    random, sizes = np.random.default_rng(seed), BUILT_IN["hadoop"]
    count = int(_LOAD * HOSTS * _HOST_BYTES_PER_MS * _TRACE_MS / sizes.mean_bytes / _SIZE_SCALE)
    pairs = in_other_racks(random.integers(HOSTS, size=count).tolist(), random)
    if has_partners:
        stride = PATTERNS["stride"](random)
        pairs = [stride[src] for src, _ in pairs]
    sizes_bytes = (_SIZE_SCALE * sizes.draw(count, random)).tolist()
    starts_ns = random.integers(_TRACE_MS * 10**6, size=count).tolist()
    return [flow(*pair, *rest) for pair, *rest in zip(pairs, sizes_bytes, starts_ns, strict=True)]


def _pooled(runs: Sequence[Database], value: str, where: str) -> list[float]:
    sql = f"SELECT {value} AS value FROM flows WHERE {where}"
    return [row["value"] for run in runs for row in run.rows(sql)]


def _heavy_tails(simulate: Simulate) -> Iterator[Claim | Line]:
    traces = [_trace(seed) for seed in _TRACE_SEEDS]
    runs = {system: simulate([scenario(system, trace) for trace in traces]) for system in SYSTEMS}
    mice_us = {s: _pooled(runs[s], "fct_ns / 1e3", _MICE) for s in runs}
    for percentile, paper in _PAPERS_REDUCTIONS.items():
        us = {system: float(np.percentile(mice_us[system], percentile)) for system in SYSTEMS}
        less = 100 * (1 - us[PRESTO] / us[ECMP])
        if percentile == max(_PAPERS_REDUCTIONS):
            yield at_least(f"mice's {percentile}th percentile, % below ECMP", paper, less, paper)
        times = ", ".join(f"{system} {time_us:,.0f} us" for system, time_us in us.items())
        yield Line(f"{percentile}th percentile: {times}. Presto's is {less:.0f}% less [{paper}%].")
    gbps = {s: fmean(_pooled(runs[s], "8 * size_bytes / fct_ns", _LARGE)) for s in runs}
    yield at_most("elephants, % below one switch", 2, 100 * (1 - gbps[PRESTO] / gbps[OPTIMAL]), 2)
    yield at_least("elephants, % above ECMP", 10, 100 * (gbps[PRESTO] / gbps[ECMP] - 1), 10)
    exposed = _percent_of_packets(runs[PRESTO], "exposed_packets")
    yield at_most("% of packets that TCP gets out of order", "none", exposed, 0.1)
    yield Line(f"There are {len(mice_us[PRESTO]):,} mice.")


def _heavy_tails_between_partners(simulate: Simulate) -> Iterator[Claim | Line]:
    trace = _trace(_TRACE_SEEDS[0], has_partners=True)
    runs = simulate([scenario(system, trace) for system in (ECMP, PRESTO)])
    ecmp_us, us = (np.percentile(_pooled([run], "fct_ns / 1e3", _MICE), 99.9) for run in runs)
    less = float(100 * (1 - us / ecmp_us))
    yield at_least("mice's 99.9th percentile, % below ECMP", "not measured", less, 60)
    yield Line(f"99.9th percentile: {ECMP} {ecmp_us:,.0f} us, {PRESTO} {us:,.0f} us.")


def _failure(simulate: Simulate) -> Iterator[Claim | Line]:
    """A stage lasts while the controller is kept away. Its first third is left out."""
    faults = [
        {"link_down": {"link": ["leaf1", "spine1"], "at": f"{_STAGE_MS}ms"}},
        {"controller_down": {"at": f"{_STAGE_MS}ms", "until": f"{2 * _STAGE_MS}ms"}},
    ]
    outward = [(n, HOSTS - RACK + n) for n in range(RACK)]
    ways = {"leaf1 to leaf4": outward, "leaf4 to leaf1": [(b, a) for a, b in outward]}
    keys = {"faults": faults, "duration": f"{3 * _STAGE_MS}ms", "transport": "cubic", **_SAMPLED}
    runs = simulate([scenario(PRESTO, elephants(pairs), **keys) for pairs in ways.values()])
    for way, run in zip(ways, runs, strict=True):
        intact, failover, weighted = (
            goodput_gbps(run, (stage + 1 / 3) * _STAGE_MS, (stage + 1) * _STAGE_MS)
            for stage in range(3)
        )
        # Failover puts two trees of the four on one link. Weights then fill the three links left.
        for stage, gbps, share in (("failover", failover, 1 / 2), ("weights", weighted, 3 / 4)):
            metric = f"{way}: % of the intact rate, with {stage}"
            yield at_least(metric, "reasonable", 100 * gbps / intact, 90 * share)
        yield Line(f"Gb/s from {way}: {intact:.2f}, {failover:.2f} and {weighted:.2f}.")


_ELEPHANTS = f"{len(_SEEDS)} runs of {_END_MS} ms, where the paper has 20 of 10 s."
STUDIES = (
    Study("2.5", "The reordering that TCP sees", f"the traffic of 2.15. {_ELEPHANTS}", _reordering),
    Study("2.15", "Elephants", _ELEPHANTS, _throughput),
    Study(
        "2.17a",
        "Mice in heavy-tailed traffic",
        f"the paper's trace is not at hand. These are Hadoop's sizes, times {_SIZE_SCALE} as the "
        f"paper scales its own, at {_LOAD:.0%} load, {len(_TRACE_SEEDS)} times for {_TRACE_MS} ms.",
        _heavy_tails,
    ),
    Study(
        "2.17b",
        "The same, with one receiver for each sender",
        "one run. It is not in the paper: it takes away the queue at the last hop, which no "
        "balancer can shorten.",
        _heavy_tails_between_partners,
    ),
    Study(
        "2.19",
        "A link fails",
        f"each stage lasts {_STAGE_MS} ms, so TCP's time-out is 1 ms.",
        _failure,
    ),
    linux_study("live"),
    linux_study("bmv2"),
)
