"""Figure 2.17: short flows among long ones, in heavy-tailed traffic."""

from collections.abc import Iterator

import numpy as np

from p4fabric_lab.inputs.sizes import BUILT_IN
from p4fabric_lab.reproductions import Claim, ScenarioKeys, Simulate, Study, at_least, at_most
from p4fabric_lab.reproductions._figures import compared, grid
from p4fabric_lab.reproductions._measures import percent_less, pooled
from p4fabric_lab.reproductions.presto.testbed import (
    ECMP,
    HOSTS,
    OPTIMAL,
    PATTERNS,
    PRESTO,
    SYSTEMS,
    in_other_racks,
    percent_of_packets,
    scenario,
    transfer,
)
from p4fabric_lab.results.parts import Line, Part

_TRACE_SEEDS, _TRACE_MS, _LOAD, _SIZE_SCALE = (1, 2), 1000, 0.3, 10
_HOST_BYTES_PER_MS = 1_250_000
_MICE, _LARGE = "size_bytes < 100000", "size_bytes > 1000000"
_PAPERS_REDUCTIONS = {50: 9, 90: 32, 99: 56, 99.9: 60}  # by percentile


def _trace(seed: int, *, has_partners: bool = False) -> list[ScenarioKeys]:
    random, sizes = np.random.default_rng(seed), BUILT_IN["hadoop"]
    count = int(_LOAD * HOSTS * _HOST_BYTES_PER_MS * _TRACE_MS / sizes.mean_bytes / _SIZE_SCALE)
    pairs = in_other_racks(random.integers(HOSTS, size=count).tolist(), random)
    if has_partners:
        stride = PATTERNS["stride"](random)
        pairs = [stride[src] for src, _ in pairs]
    sizes_bytes = (_SIZE_SCALE * sizes.draw(count, random)).tolist()
    starts_ns = random.integers(_TRACE_MS * 10**6, size=count).tolist()
    return [
        transfer(*pair, *rest) for pair, *rest in zip(pairs, sizes_bytes, starts_ns, strict=True)
    ]


def _heavy_tails(simulate: Simulate) -> Iterator[Claim | Part]:
    traces = [_trace(seed) for seed in _TRACE_SEEDS]
    runs = {system: simulate([scenario(system, trace) for trace in traces]) for system in SYSTEMS}
    mice_us = {system: pooled(runs[system], "fct_ns / 1e3", _MICE) for system in SYSTEMS}
    times_us = {
        system: {f"p{rank}": float(np.percentile(us, rank)) for rank in _PAPERS_REDUCTIONS}
        for system, us in mice_us.items()
    }
    papers = {f"p{rank}": percent for rank, percent in _PAPERS_REDUCTIONS.items()}
    ours = {rank: percent_less(times_us[PRESTO][rank], times_us[ECMP][rank]) for rank in papers}
    paper = papers["p99.9"]
    yield at_least("mice's 99.9th percentile, % below ECMP", paper, ours["p99.9"], paper)
    yield from compared(times_us, "time (us)", f"Completion of {len(mice_us[PRESTO]):,} mice.")
    yield grid({"the paper": papers, "ours": ours}, "Presto, % below ECMP")
    gbps = {s: pooled(runs[s], "8 * size_bytes / fct_ns", _LARGE).mean() for s in SYSTEMS}
    yield at_most("elephants, % below one switch", 2, percent_less(gbps[PRESTO], gbps[OPTIMAL]), 2)
    yield at_least("elephants, % above ECMP", 10, -percent_less(gbps[PRESTO], gbps[ECMP]), 10)
    exposed = percent_of_packets(runs[PRESTO], "exposed_packets")
    yield at_most("% of packets that TCP gets out of order", "none", exposed, 0.1)


def _heavy_tails_between_partners(simulate: Simulate) -> Iterator[Claim | Part]:
    trace = _trace(_TRACE_SEEDS[0], has_partners=True)
    runs = simulate([scenario(system, trace) for system in (ECMP, PRESTO)])
    ecmp_us, us = (np.percentile(pooled([run], "fct_ns / 1e3", _MICE), 99.9) for run in runs)
    less = percent_less(float(us), float(ecmp_us))
    yield at_least("mice's 99.9th percentile, % below ECMP", "not measured", less, 60)
    yield Line(f"99.9th percentile: {ECMP} {ecmp_us:,.0f} us, {PRESTO} {us:,.0f} us.")


STUDIES = (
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
)
