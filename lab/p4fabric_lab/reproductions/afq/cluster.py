"""Figures 5.8, 5.17 and 5.18: Pareto traffic on 288 servers, with the spine links 70% full."""

from collections.abc import Iterator

from p4fabric_lab.report.charts import slowdown_by_size
from p4fabric_lab.report.comparisons import slowdown_comparison
from p4fabric_lab.reproductions import Claim, Simulate, Study, at_least, at_most
from p4fabric_lab.reproductions._figures import grid
from p4fabric_lab.reproductions._measures import mean, percentile, slowdown
from p4fabric_lab.reproductions.afq.schemes import (
    CLUSTER,
    DCTCP,
    FULL_SPINES,
    IDEAL,
    SCHEMES,
    SFQ,
    afq,
)
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.parts import Chart, Line, Part

_ARRIVALS = {"sizes": {"pareto": {"max": "10MB"}}, "load": 0.7 * FULL_SPINES, "stop": "12ms"}
_PARETO = {**CLUSTER, "traffic": [{"poisson": _ARRIVALS}]}
_WARM = "start_ns > 4e6"
_SHORT, _ONE_PAIR = f"{_WARM} AND size_bytes < 100000", f"{_WARM} AND size_bytes <= 2920"
_SLOW_START = "DCTCP from 1 segment"
_SCALED = (
    "flows arrive for 12 ms, not 10 s, so their sizes are cut off at 10 MB; those of the first "
    "4 ms are left out. The buffer is shared by a switch's ports."
)


def _mean_us(run: Database) -> float:
    return mean(run, "fct_ns / 1000", _WARM)


def _completion(simulate: Simulate) -> Iterator[Claim | Part]:
    cautious = {_SLOW_START: {"transport": {**DCTCP, "initial_window": 1}}}
    runs = simulate.each({**SCHEMES, **cautious}, _PARETO)
    means = {name: _mean_us(run) for name, run in runs.items()}
    yield at_most("mean completion time, AFQ / ideal", "close", means["AFQ"] / means[IDEAL], 1.1)
    tails = {name: slowdown(run, 99, _SHORT) for name, run in runs.items()}
    metric = "p99 slowdown under 100 KB, {} / AFQ".format
    for name in ("TCP", "DCTCP", _SLOW_START):
        yield at_least(metric(name), "3 to 5", tails[name] / tails["AFQ"], 3)
    yield at_least(metric(SFQ), "higher", tails[SFQ] / tails["AFQ"], 1)
    dctcp, ours = (percentile(runs[n], "fct_ns", 99, _ONE_PAIR) for n in ("DCTCP", "AFQ"))
    yield Line(
        "The paper does not give TCP's initial window. Ten segments carry most of these flows in "
        "one round trip, where packet pairs take two. For flows of two packets, DCTCP's p99 time "
        f"is {dctcp / ours:.1f} times AFQ's."
    )
    table = {n: {"mean (us)": means[n], "short flows' p99 slowdown": tails[n]} for n in runs}
    yield grid(table, "scheme")
    by_size = {name: slowdown_by_size(run, _WARM) for name, run in runs.items()}
    yield Chart(slowdown_comparison(by_size, 99), "Pareto flows at 70% load.")


def _other_hosts(simulate: Simulate) -> Iterator[Claim]:
    schemes = {name: SCHEMES[name] for name in ("DCTCP", "AFQ")}
    runs = simulate.each(schemes | {"both": {**afq(), "transport": DCTCP}}, _PARETO)
    means = {name: _mean_us(run) for name, run in runs.items()}
    metric = "mean completion time, {}".format
    gain = means["DCTCP"] / means["both"]
    yield at_least(metric("DCTCP on drop-tail / on AFQ"), "higher", gain, 1.1)
    gain = means["both"] / means["AFQ"]
    yield at_least(metric("on AFQ, DCTCP / packet pairs"), "higher", gain, 1)


def _sketch(simulate: Simulate) -> Iterator[Claim | Part]:
    schemes = {"1024": SCHEMES["AFQ"], "16": {**afq(cells=16), "record": ["ranks"]}}
    sql = """SELECT 100 * sum(misplaced) / sum(sketched) AS misplaced,
                    100 * sum(inversions) / sum(ranked) AS inverted,
                    100 * sum(round_inversions) / sum(ranked) AS by_a_round FROM ranks"""
    large, small = (run.row(sql) for run in simulate.each(schemes, _PARETO).values())
    yield at_most("packets misplaced by 2 x 1024 cells (%)", "under 1", large["misplaced"], 1)
    yield Line(f"2 x 16 cells misplace {small['misplaced']:.2f}%.")
    yield Line(
        f"Against an exact queue of the ranks, {large['inverted']:.2f}% of packets leave too soon, "
        f"and {large['by_a_round']:.3f}% by a round or more."
    )


_NOT_ENTERPRISE = "as 5.8, whose traffic stands in for the paper's enterprise workload."
STUDIES = (
    Study("5.8", "Completion times on 288 servers", _SCALED, _completion),
    Study("5.17", "AFQ under other transports", _NOT_ENTERPRISE, _other_hosts),
    Study("5.18", "The sketch's errors", _NOT_ENTERPRISE, _sketch),
)
