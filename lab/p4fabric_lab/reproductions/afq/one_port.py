"""Flows that meet at one port: an incast, flows that come and go, and Linux's own senders."""

from collections.abc import Iterator

import numpy as np

from p4fabric_lab.report.shares import rate_chart, rates
from p4fabric_lab.reproductions import Claim, ScenarioKeys, Simulate, Study, at_least, at_most
from p4fabric_lab.reproductions._figures import compared
from p4fabric_lab.reproductions._linux import NOT_IN_PAPER, overloads
from p4fabric_lab.reproductions._measures import goodput_gbps, jain_index
from p4fabric_lab.reproductions.afq.schemes import IDEAL, RENO, SCHEMES, afq
from p4fabric_lab.results.parts import Chart, Part

_REQUEST_BYTES, _SENDERS = 1_500_000, 100
_FLOWS, _STEP_NS, _SAMPLE_NS = 4, 5_000_000, 250_000
_CONTEST_S, _CONTEST_BPS = 10, 10**7
_IPERF_OPTIONS = {
    "UDP at the link's rate": ("--udp", "--bitrate", str(_CONTEST_BPS), "--length", "1400"),
    "CUBIC": ("--congestion", "cubic"),
    "another CUBIC": ("--congestion", "cubic"),
    "Reno": ("--congestion", "reno"),
}


def _star(hosts: int) -> ScenarioKeys:
    """A queue can take half of the buffer, which gives it the paper's 300 KB."""
    topology = {"star": {"hosts": hosts, "rate": "10Gbps", "delay": "2500ns"}}
    return {"topology": topology, "buffer": "600KB"}


def _incast(simulate: Simulate) -> Iterator[Claim]:
    incast = {"senders": _SENDERS, "size": f"{_REQUEST_BYTES // _SENDERS}B"}
    runs = simulate.each(SCHEMES, {**_star(_SENDERS + 1), "traffic": [{"incast": incast}]})
    sql = "SELECT max(fct_ns) AS ns, (SELECT count(*) FROM true_losses) AS drops FROM flows"
    ours, ideal, dctcp = (runs[name].row(sql) for name in ("AFQ", IDEAL, "DCTCP"))
    yield at_most("time of the request, AFQ / ideal", "close", ours["ns"] / ideal["ns"], 1.1)
    yield at_least("time of the request, DCTCP / AFQ", "higher", dctcp["ns"] / ours["ns"], 1)
    yield at_most("drops with AFQ", "fewer than DCTCP's", ours["drops"], dctcp["drops"])


def _convergence(simulate: Simulate) -> Iterator[Claim | Part]:
    span_ns = _FLOWS * _STEP_NS
    flows = [
        {"flow": {"src": f"h{n + 2}", "dst": "h1", "size": "1GB", "start": f"{n * _STEP_NS}ns"}}
        for n in range(_FLOWS)
    ]
    shared = {
        **_star(_FLOWS + 1),
        "traffic": flows,
        "duration": f"{span_ns}ns",
        "record": ["throughput"],
        "queue_interval": f"{_SAMPLE_NS}ns",
    }
    schemes = {"drop-tail": SCHEMES["TCP"], "AFQ": {**afq(), "transport": RENO}}
    indexes = {}
    for name, run in simulate.each(schemes, shared).items():
        goodputs = goodput_gbps(run, _SAMPLE_NS, span_ns)
        indexes[name] = jain_index(goodputs[:, -_STEP_NS // _SAMPLE_NS :])
        yield Chart(rate_chart(rates(run, _SAMPLE_NS, span_ns)), f"TCP's flows under {name}.")
    metric = "Jain's index in each 250 us after the last flow joins, {}".format
    yield at_least(metric("AFQ"), "fair at once", indexes["AFQ"], 0.95)
    yield at_most(metric("drop-tail"), "uneven", indexes["drop-tail"], 0.95)


def _on_bmv2(_: Simulate) -> Iterator[Claim | Part]:
    from p4fabric_lab.targets.emulation.linux_tcp import compete  # which loads Mininet

    senders = {f"h{n}": options for n, options in enumerate(_IPERF_OPTIONS.values(), 2)}
    star = {"hosts": len(senders) + 1, "rate": f"{_CONTEST_BPS}bps", "delay": "1ms"}
    schemes: dict[str, ScenarioKeys] = {"FIFO": {}, "AFQ": {"scheduler": {}}}
    mbps, healths = {}, {}
    for name, features in schemes.items():
        keys = {"topology": {"star": star}, "buffer": "1MB", "features": features}
        rates_bps, healths[name] = compete("bmv2", keys, senders, "h1", seconds=_CONTEST_S)
        mbps[name] = {who: bps / 1e6 for who, bps in zip(_IPERF_OPTIONS, rates_bps, strict=True)}
    fifo, ours = (jain_index(np.array([[*each.values()]]).T) for each in mbps.values())
    yield at_most("Jain's index, FIFO", NOT_IN_PAPER, fifo, 0.8)
    yield at_least("Jain's index, AFQ", NOT_IN_PAPER, ours, 0.95)
    yield from overloads(healths)
    yield from compared(mbps, "goodput (Mb/s)", "iperf3 through stock BMv2.")


STUDIES = (
    Study("5.11", "An incast of 1.5 MB from 100 senders", "", _incast),
    Study("5.13", "Flows that join", "they join every 5 ms, not every second.", _convergence),
    Study(
        "bmv2",
        "iperf3's flows on stock BMv2",
        f"a port of 10 Mb/s, for {_CONTEST_S} real seconds.",
        _on_bmv2,
        target="bmv2",
    ),
)
