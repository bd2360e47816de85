"""The rate limiters' evaluation. Figures are numbered as in the dissertation."""

from collections.abc import Iterator
from functools import partial
from itertools import product

from p4fabric_lab.reproductions import Claim, ScenarioKeys, Simulate, Study, at_least
from p4fabric_lab.reproductions._edge import CUBIC, SPAN_MS, long_flows, median_rtt_us, settled_gbps
from p4fabric_lab.reproductions._figures import compared
from p4fabric_lab.reproductions._linux import LINUX_BPS, round_trip_studies
from p4fabric_lab.reproductions._measures import jain_index
from p4fabric_lab.results.parts import Part

PAPER = (
    "He, Low Latency Software Rate Limiters for Cloud Networks: chapter 4 of his dissertation "
    "(UW-Madison, 2017)"
)

_RATES_GBPS = (1, 2, 8)
_BUFFER = "3MB"  # of which a queue can take half: Linux's 1,000 packets
_CUBIC = {**CUBIC, "timeout": "20ms"}  # or a SYN would time out in the plain limiter's queue
# The switches never mark, so all that this DCTCP hears of comes from the limiter.
_DCTCP = {**CUBIC, "kind": "dctcp", "framing": "tcp", "ecn": {"kmin": _BUFFER}}


def _limiter(kind: str, host: str, rate_bps: int) -> dict[str, object]:
    return {"rate_limiter": {"kind": kind, "tenants": [{"host": host, "rate": f"{rate_bps}bps"}]}}


def _scenario(kind: str, gbps: int, flows: int = 1) -> ScenarioKeys:
    features, transport = _limiter(kind, "h2", gbps * 10**9), _DCTCP if kind == "dem" else _CUBIC
    ends = [("h2", "h1")] * flows
    return long_flows(ends, 2, buffer=_BUFFER, features=features, transport=transport)


def _against_plain(kind: str, simulate: Simulate) -> Iterator[Claim | Part]:
    kinds = "plain", kind
    runs = simulate.each({case: _scenario(*case) for case in product(kinds, _RATES_GBPS)})
    rtts_us = {case: median_rtt_us(run) for case, run in runs.items()}
    for gbps in _RATES_GBPS:
        gain = rtts_us["plain", gbps] / rtts_us[kind, gbps]
        yield at_least(f"median RTT at {gbps} Gb/s, times less", 10, gain, 10)
        percent = 100 * settled_gbps(runs[kind, gbps]).sum() / gbps
        yield at_least(f"goodput, % of {gbps} Gb/s", "as plain HTB's, 95", percent, 95)
    table = {each: {f"{g} Gb/s": rtts_us[each, g] for g in _RATES_GBPS} for each in kinds}
    yield from compared(table, "median RTT (us)", "Probes in the limiter's queue.", log=True)


def _fairness(simulate: Simulate) -> Iterator[Claim]:
    [run] = simulate([_scenario("spring", 1, flows=8)])
    yield at_least("Jain's index of 8 flows", 0.95, jain_index(settled_gbps(run)), 0.95)


_SCALED = (
    f"flows last {SPAN_MS} ms. The plain limiter's queue holds 1,000 packets; the paper's was "
    "shorter, with a round trip of 957 us at 1 Gb/s."
)
_ON_LINUX = {kind: _limiter(kind, "h2", LINUX_BPS) for kind in ("plain", "spring")}
STUDIES = (
    Study("4.9", "Direct ECE marking, with DCTCP", _SCALED, partial(_against_plain, "dem")),
    Study("4.10", "SPRING, with CUBIC", _SCALED, partial(_against_plain, "spring")),
    Study("4.11", "SPRING's fairness", f"one run of {SPAN_MS} ms.", _fairness),
    *round_trip_studies(10 * LINUX_BPS, ("h2",), _ON_LINUX),
)
