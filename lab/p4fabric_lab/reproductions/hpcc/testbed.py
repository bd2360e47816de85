"""Figures 2.9 and 2.10: HPCC against DCQCN on a model of the paper's 25 Gb/s testbed."""

from collections.abc import Iterator, Sequence

import numpy as np

from p4fabric_lab.report.charts import slowdown_by_size
from p4fabric_lab.report.comparisons import (
    queue_comparison,
    queue_distribution,
    slowdown_comparison,
)
from p4fabric_lab.reproductions import Claim, Simulate, Study, at_least, at_most, near
from p4fabric_lab.reproductions._figures import over_time
from p4fabric_lab.reproductions._measures import (
    Series,
    goodput_gbps,
    jain_index,
    latency_us,
    percentile,
    queue_kb,
    samples_until_drained,
    slowdown,
)
from p4fabric_lab.reproductions._scenarios import cables, flow, numbered, racked
from p4fabric_lab.reproductions.hpcc.tolerance import TOLERANCE
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.parts import Chart, Line, Part

_TRANSPORTS = {
    "HPCC": {"kind": "hpcc", "max_stage": 5, "additive_increase": "80B", "base_rtt": "9us"},
    "DCQCN": "dcqcn",
}
_HOSTS, _TORS = numbered("h", 32), numbered("tor", 4)
# The delays give the testbed's round trips: 5.4 us within a rack, and 8.5 us between racks.
_TESTBED = {
    "hosts": _HOSTS,
    "switches": [*_TORS, "agg"],
    "links": [
        *cables(racked(_HOSTS, _TORS), "25Gbps", "1170ns"),
        *cables([(tor, "agg") for tor in _TORS], "100Gbps", "730ns"),
    ],
}
_RACK = {"star": {"hosts": 9, "rate": "25Gbps", "delay": "1170ns"}}
_RECEIVER = "h9"
_ENDLESS_BYTES = 10**10
_MS = 10**6
_MODELLED = "a simulated rack stands in for the testbed's FPGAs and commercial DCQCN NICs"
_HARDWARE = "The paper measured hardware; its authors' simulator is near ours, where we differ."


def _flow(sender: int, size_bytes: int, start_ns: int = 0) -> object:
    return flow(f"h{sender}", _RECEIVER, size_bytes, start_ns)


def _in_a_rack(
    simulate: Simulate, traffic: Sequence[object], span_ns: int, interval_ns: int
) -> dict[str, Database]:
    scenario = {
        "topology": _RACK,
        "pfc": True,
        "traffic": list(traffic),
        "duration": f"{span_ns}ns",
        "record": ["queues", "throughput"],
        "queue_interval": f"{interval_ns}ns",
    }
    return simulate.each({name: {"transport": t} for name, t in _TRANSPORTS.items()}, scenario)


def _long_and_short(simulate: Simulate) -> Iterator[Claim | Part]:
    joins_ns, span_ns, interval_ns = _MS // 2, 10 * _MS, 20_000
    traffic = [_flow(1, _ENDLESS_BYTES), _flow(2, 10**6, joins_ns)]
    recovery_us: dict[str, float] = {}
    last_slow_us: dict[str, float] = {}
    lines: dict[str, Series] = {}
    for name, run in _in_a_rack(simulate, traffic, span_ns, interval_ns).items():
        long, short = goodput_gbps(run, interval_ns, span_ns)
        alone = np.median(long[: joins_ns // interval_ns])
        after = long[short.nonzero()[0][-1] :]
        is_back = after >= 0.95 * alone
        recovery_us[name] = int(is_back.nonzero()[0].min(initial=len(after))) * interval_ns / 1000
        last_slow_us[name] = int((~is_back).nonzero()[0].max(initial=0)) * interval_ns / 1000
        lines |= {f"{name}, long": long, f"{name}, short": short}
    metric = "{}: long flow back at 95% after the short one (us)".format
    yield at_most(metric("HPCC"), "at once", recovery_us["HPCC"], 100)
    yield at_least(metric("DCQCN"), "over 2,000", recovery_us["DCQCN"], 2000)
    yield Line(
        "A queue that drains can lift the long flow for a moment. It is last under 95% after "
        + " and ".join(f"{time_us:,.0f} us with {name}" for name, time_us in last_slow_us.items())
        + "."
    )
    yield over_time(lines, interval_ns, "goodput (Gb/s)", "A flow of 1 MB joins a long one.")


def _incast(simulate: Simulate) -> Iterator[Claim | Part]:
    joins_ns, interval_ns = _MS // 5, 2000
    traffic = [_flow(n, _ENDLESS_BYTES, 0 if n == 1 else joins_ns) for n in range(1, 9)]
    runs = _in_a_rack(simulate, traffic, 2 * _MS, interval_ns)
    queues = {name: queue_kb(run, _RECEIVER) for name, run in runs.items()}
    samples = samples_until_drained(queues["HPCC"][joins_ns // interval_ns :])
    drained_us = samples and samples * interval_ns / 1000
    yield at_most("HPCC: queue drained after (us)", "quickly", drained_us, 100)
    yield near("DCQCN: peak queue (KB)", 550, queues["DCQCN"].max(), TOLERANCE["DCQCN"])
    yield over_time(queues, interval_ns, "queue (KB)", "Seven senders join a long flow.")


def _elephants_and_mice(simulate: Simulate) -> Iterator[Claim | Part]:
    settled_ns, span_ns, interval_ns = 50 * _MS, 100 * _MS, 100_000
    mice = [_flow(3, 1000, start) for start in range(settled_ns, span_ns - _MS, interval_ns)]
    elephants = [_flow(1, _ENDLESS_BYTES), _flow(2, _ENDLESS_BYTES)]
    runs = _in_a_rack(simulate, [*elephants, *mice], span_ns, interval_ns)
    metric = "{}: median latency of mice (us)".format
    yield near(metric("HPCC"), 5.4, latency_us(runs["HPCC"], 50), TOLERANCE["HPCC"])
    yield at_least(metric("DCQCN"), "over 35", latency_us(runs["DCQCN"], 50), 35)
    yield Line(_HARDWARE)
    shared = f"peer = '{_RECEIVER}' AND time_ns >= {settled_ns}"
    queues = {name: queue_distribution(run, shared) for name, run in runs.items()}
    yield Chart(queue_comparison(queues), "The queue that two elephants leave for the mice.")


def _fair_shares(simulate: Simulate) -> Iterator[Claim | Part]:
    flows, period_ns = 4, 50 * _MS
    # Each flow is as long as its fair shares add up to, so that they leave as they came.
    sharers = [*range(1, flows + 1), *range(flows - 1, 0, -1)]
    period_bytes = 22 * period_ns / 8
    traffic = [
        _flow(n + 1, round(sum(period_bytes / s for s in sharers[n : n + flows])), n * period_ns)
        for n in range(flows)
    ]
    span_ns = len(sharers) * period_ns
    for name, run in _in_a_rack(simulate, traffic, span_ns, _MS).items():
        rates = goodput_gbps(run, _MS, span_ns)
        if name == "HPCC":
            first = (flows - 1) * period_ns // _MS
            index = jain_index(rates[:, first : first + period_ns // _MS * 4 // 5])
            yield at_least("HPCC: Jain's index of four flows, each ms", "fair", index, 0.99)
        lines = {f"flow {n}": rate for n, rate in enumerate(rates, 1)}
        yield over_time(lines, _MS, "goodput (Gb/s)", f"{name}: four flows join and leave.")


def _web_search(simulate: Simulate) -> Iterator[Claim | Part]:
    paper_slowdowns = {30: {"HPCC": 2.38, "DCQCN": 11.2}, 50: {"HPCC": 2.70, "DCQCN": 53.9}}
    paper_queues_kb = {"HPCC": {95: 19.7, 99: 22.9}, "DCQCN": {95: 1100.0, 99: 2100.0}}
    scenarios = {
        (load, name): {
            "transport": transport,
            "traffic": [{"poisson": {"sizes": "web_search", "load": f"{load}%", "stop": "200ms"}}],
        }
        for load in paper_slowdowns
        for name, transport in _TRANSPORTS.items()
    }
    runs = simulate.each(scenarios, {"topology": _TESTBED, "pfc": True, "record": ["queues"]})
    arriving = f"time_ns < {200 * _MS}"
    for load, papers in paper_slowdowns.items():
        for name, paper in papers.items():
            metric = f"{name}, {load}%: p99 slowdown under 3 KB"
            ours = slowdown(runs[load, name], 99, "size_bytes < 3000")
            yield near(metric, paper, ours, TOLERANCE[name])
        by_size = {name: slowdown_by_size(runs[load, name]) for name in papers}
        queues = {name: queue_distribution(runs[load, name], arriving) for name in papers}
        yield Chart(slowdown_comparison(by_size, 99), f"Web search at {load}% load.")
        yield Chart(queue_comparison(queues), f"The queues of all switch ports at {load}% load.")
    for name, by_rank in paper_queues_kb.items():
        for rank, paper in by_rank.items():
            ours = percentile(runs[50, name], "bytes / 1000", rank, arriving, "queues")
            yield near(f"{name}, 50%: p{rank} queue (KB)", paper, ours, TOLERANCE[name])
    yield Line(_HARDWARE)


STUDIES = (
    Study("2.9ab", "A long flow's recovery", f"{_MODELLED}.", _long_and_short),
    Study("2.9cd", "An incast of seven", f"{_MODELLED}.", _incast),
    Study("2.9ef", "Mice beside two elephants", f"{_MODELLED}.", _elephants_and_mice),
    Study("2.9gh", "Fair shares", f"flows join every 50 ms, not 1 s; {_MODELLED}.", _fair_shares),
    Study(
        "2.10",
        "Web search on the testbed",
        "flows arrive for 200 ms, so a few hundred are under 3 KB; the testbed is simulated, "
        "and each of its 32 hosts has one 25 Gb/s link, not two.",
        _web_search,
    ),
)
