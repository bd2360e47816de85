"""SIMON's simulation (sections 2.1 and 3): 256 hosts at 10 Gb/s, under incasts at 40% load."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np

from p4fabric_lab.inputs.place import Place
from p4fabric_lab.inputs.sizes import load_sizes
from p4fabric_lab.report.queue_estimates import estimates_chart
from p4fabric_lab.reproductions import Claim, ScenarioKeys, Simulate, Study, at_most
from p4fabric_lab.reproductions._scenarios import cables, flow, numbered, racked
from p4fabric_lab.results.parts import Chart, Line, Part
from p4fabric_lab.results.queue_errors import BUSY_BYTES, queue_errors

PAPER = (
    "Geng, Liu, Yin, Naik, Prabhakar, Rosenblum and Vahdat, SIMON: A Simple and Scalable Method "
    "for Sensing, Inference and Measurement in Data Center Networks, NSDI 2019"
)
_PODS, _RADIX = 4, 8
_HOSTS = _PODS * _RADIX**2
_RATE_BPS, _LOAD = 10**10, 0.4
_FAN_OUTS, _FAN_OUT_SHARES = (1, 2, 4), (0.3, 0.5, 0.2)
_DURATION_MS, _WARM_UP_MS = 35, 10
_SWING = f"""
    SELECT sqrt(avg(variance)) AS bytes FROM (
        SELECT var_pop(bytes) AS variance FROM queues WHERE time_ns >= {_WARM_UP_MS * 10**6}
        GROUP BY node, peer, time_ns // 1000000)"""


def _topology() -> ScenarioKeys:
    """Figure 2: 32 racks of 8 hosts, 32 switches above them in 4 pods, and 8 above those."""
    hosts, cores = numbered("h", _HOSTS), numbered("core", _RADIX)
    tors, aggs = numbered("tor", _PODS * _RADIX), numbered("agg", _PODS * _RADIX)
    pairs = racked(hosts, tors)
    for first in range(0, len(tors), _RADIX):
        pairs += product(tors[first : first + _RADIX], aggs[first : first + _RADIX])
    pairs += product(aggs, cores)
    links = cables(pairs, f"{_RATE_BPS}bps", "1us")
    return {"hosts": hosts, "switches": tors + aggs + cores, "links": links}


def _requests(random: np.random.Generator) -> Iterator[ScenarioKeys]:
    """A host asks one, two or four others at once for a file each."""
    sizes = load_sizes("web_search", Path(), Place.of("simon"))
    offered_bytes = _LOAD * _HOSTS * _RATE_BPS / 8 * _DURATION_MS / 1000
    count = round(offered_bytes / sizes.mean_bytes / np.dot(_FAN_OUTS, _FAN_OUT_SHARES))
    for fan_out in random.choice(_FAN_OUTS, count, p=_FAN_OUT_SHARES):
        client, *servers = (f"h{n + 1}" for n in random.choice(_HOSTS, fan_out + 1, False))
        start_ns = int(random.integers(_DURATION_MS * 10**6))
        for server, size in zip(servers, sizes.draw(fan_out, random), strict=True):
            yield flow(server, client, size, start_ns)


def _scenario() -> ScenarioKeys:
    return {
        "topology": _topology(),
        "duration": f"{_DURATION_MS}ms",
        "buffer": "2MB",  # of which one queue can take half
        "features": {"simon": {}},
        "record": ["queues"],
        "queue_interval": "20us",
        "traffic": list(_requests(np.random.default_rng(1))),
    }


def _run(simulate: Simulate) -> Iterator[Claim | Part]:
    transports = {name: {"transport": name} for name in ("dctcp", "reno")}
    for name, run in simulate.each(transports, _scenario()).items():
        errors = queue_errors(run, f"time_ns >= {_WARM_UP_MS * 10**6}")
        every, zeros, busy, busy_zeros = (
            errors[f"{which}error_bytes"] / 1000 for which in ("", "zeros_", "busy_", "busy_zeros_")
        )
        yield at_most(f"{name}: RMS error of all queues, KB", 5.2, every, 1.25 * 5.2)
        yield _beside(f"{name}: the same for an estimate of all zeros, KB", zeros, every)
        yield at_most(
            f"{name}: RMS error of busy queues, KB", "not given", busy, round(busy_zeros / 4)
        )
        yield _beside(f"{name}: the same for an estimate of all zeros, KB", busy_zeros, busy)
        yield Line(
            f"With {name}, {errors['busy_estimates']:,} of {errors['estimates']:,} depths were "
            f"busy: {BUSY_BYTES // 1000} KB or more on average. Within an interval, queues strayed "
            f"{run.row(_SWING)['bytes'] / 1000:.0f} KB from their means; the paper's strayed 12."
        )
        chart = estimates_chart(run, _DURATION_MS * 10**6)
        yield Chart(chart.figure, f"{chart.caption} The hosts run {name}.")


def _beside(metric: str, zeros_kb: float, ours_kb: float) -> Claim:
    return Claim(metric, "not given", zeros_kb, zeros_kb > ours_kb, "worse than SIMON's")


STUDIES = (
    Study(
        "9",
        "Queue depths from probes alone (figure 9)",
        f"The paper's fabric, load, mesh and interval, for {_DURATION_MS} ms, of which the first "
        f"{_WARM_UP_MS} are not scored. Sizes are web search's, with a mean of 1.7 MB where it "
        "has 2.4. It does not name its TCP, so two are tried.",
        _run,
    ),
)
