"""Figures 2.11 and 2.12: Hadoop traffic on the paper's 320 hosts."""

from collections.abc import Iterator, Mapping

from p4fabric_lab.report.charts import slowdown_by_size
from p4fabric_lab.report.comparisons import slowdown_comparison
from p4fabric_lab.reproductions import Claim, ScenarioKeys, Simulate, Study, at_least, at_most, near
from p4fabric_lab.reproductions._figures import bars
from p4fabric_lab.reproductions._measures import latency_us, number, slowdown
from p4fabric_lab.reproductions.hpcc.tolerance import TOLERANCE
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.parts import Chart, Line, Part

_ARRIVALS = "2 ms"
_BASE_RTT_US = 12
_INCAST_BYTES = 500_000
_MIX, _HEAVY = "30% + incast", "50%"
_WORKLOADS = {
    _MIX: [
        {"poisson": {"sizes": "hadoop", "load": 0.3, "stop": _ARRIVALS}},
        {"incast": {"senders": 60, "size": f"{_INCAST_BYTES}B", "load": 0.02, "stop": _ARRIVALS}},
    ],
    _HEAVY: [{"poisson": {"sizes": "hadoop", "load": 0.5, "stop": _ARRIVALS}}],
}
_TRANSPORTS: Mapping[str, Mapping[str, object]] = {
    "HPCC": {"kind": "hpcc", "additive_increase": "80B", "base_rtt": "13us"},
    "DCQCN": {"kind": "dcqcn"},
    "TIMELY": {"kind": "timely"},
    "DCQCN+win": {"kind": "dcqcn+win"},
    "TIMELY+win": {"kind": "timely+win"},
    "DCTCP": {"kind": "dctcp"},
}
_RECOVERIES = {"GBN": "go_back_n", "IRN": "irn"}
_SHORT = "size_bytes < 120000"
_SCALED = f"flows arrive for {_ARRIVALS}, so long ones end on an emptying fabric."


def _with_pfc(name: str) -> ScenarioKeys:
    return {"pfc": True, "transport": dict(_TRANSPORTS[name])}


def _run(simulate: Simulate, schemes: Mapping[str, ScenarioKeys]) -> dict[str, dict[str, Database]]:
    """By workload, then by scheme."""
    fabric = {"topology": "graphs/hpcc-320.yaml"}
    return {
        workload: simulate.each(schemes, {**fabric, "traffic": traffic})
        for workload, traffic in _WORKLOADS.items()
    }


def _by_size(workload: str, runs: Mapping[str, Database]) -> Chart:
    ordinary = f"size_bytes <> {_INCAST_BYTES}"
    by_size = {name: slowdown_by_size(run, ordinary) for name, run in runs.items()}
    return Chart(slowdown_comparison(by_size, 95), f"Hadoop flows at {workload}.")


def _rivals(simulate: Simulate) -> Iterator[Claim | Part]:
    results = _run(simulate, {name: _with_pfc(name) for name in _TRANSPORTS})
    for workload, runs in results.items():
        short = {name: slowdown(run, 95, _SHORT) for name, run in runs.items()}
        latencies = {name: latency_us(run, 95) for name, run in runs.items()}
        metric = f"{workload}: p95 slowdown under 120 KB, {{}}".format
        best_rival = min(value for name, value in short.items() if name != "HPCC")
        yield at_least(metric("best rival / HPCC"), "much higher", best_rival / short["HPCC"], 1.2)
        over_dctcp = min(short["DCQCN"], short["TIMELY"]) / short["DCTCP"]
        yield at_least(metric("DCQCN or TIMELY / DCTCP"), "higher", over_dctcp, 1)
        metric = f"{workload}: p95 latency, {{}}".format
        if workload == _HEAVY:
            yield near(metric("HPCC (us)"), 19.8, latencies["HPCC"], TOLERANCE["HPCC"])
        else:
            yield at_most(metric("HPCC (us)"), "under 20", latencies["HPCC"], 20)
        yield at_least(metric("DCTCP / HPCC"), "over 2", latencies["DCTCP"] / latencies["HPCC"], 2)
        waits = (latencies["DCTCP"] - _BASE_RTT_US) / (latencies["HPCC"] - _BASE_RTT_US)
        yield Line(
            f"At {workload}, without the base RTT, DCTCP's latency is {waits:.1f} times HPCC's."
        )
        yield _by_size(workload, runs)
        yield bars({workload: latencies}, "p95 latency (us)", f"Flows of one packet at {workload}.")

    long = {name: slowdown(run, 95, "size_bytes > 2e6") for name, run in results[_HEAVY].items()}
    ratio = long["HPCC"] / long["DCTCP"]
    yield near(f"{_HEAVY}: p95 slowdown over 2 MB, HPCC / DCTCP", 1.24, ratio, TOLERANCE["HPCC"])
    yield from _pauses(results[_MIX])


def _pauses(runs: Mapping[str, Database]) -> Iterator[Claim | Part]:
    sql = "SELECT coalesce(sum(duration_ns), 0) / 1e6 FROM pauses"
    paused_ms = {name: number(run, sql) for name, run in runs.items()}
    metric = f"{_MIX}: ports paused, {{}} (ms)".format
    yield at_most(metric("HPCC"), 0, paused_ms["HPCC"], 0)
    for name in ("DCQCN", "TIMELY"):
        yield at_least(metric(name), "large", paused_ms[name], 1)
        windowed = f"{name}+win"
        yield at_most(
            metric(windowed), "almost 0", paused_ms[windowed], round(paused_ms[name] / 10, 2)
        )
    yield bars(
        {_MIX: paused_ms}, "time paused (ms)", f"PFC pauses at {_MIX}, summed over the ports."
    )


def _flow_control(simulate: Simulate) -> Iterator[Claim | Part]:
    schemes = {}
    for name in ("HPCC", "DCQCN"):
        schemes[f"{name}-PFC"] = _with_pfc(name)
        for label, recovery in _RECOVERIES.items():
            schemes[f"{name}-{label}"] = {"transport": {**_TRANSPORTS[name], "recovery": recovery}}
    for workload, runs in _run(simulate, schemes).items():
        short = {name: slowdown(run, 95, _SHORT) for name, run in runs.items()}
        hpcc = [value for name, value in short.items() if name.startswith("HPCC")]
        metric = f"{workload}: p95 slowdown under 120 KB, {{}}".format
        yield at_most(metric("HPCC's worst / best"), "the same", max(hpcc) / min(hpcc), 1.05)
        without_irn = min(short["DCQCN-PFC"], short["DCQCN-GBN"]) / short["DCQCN-IRN"]
        yield at_least(metric("DCQCN without IRN / with"), "higher", without_irn, 1)
        yield at_least(metric("DCQCN-IRN / HPCC"), "higher", short["DCQCN-IRN"] / max(hpcc), 1)
        yield _by_size(workload, runs)


STUDIES = (
    Study("2.11", "HPCC and its rivals, with and without 60-to-1 incasts", _SCALED, _rivals),
    Study("2.12", "PFC, go-back-N and IRN", _SCALED, _flow_control),
)
