"""FastLane's simulations of TCP. Figures are numbered as in the dissertation."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from p4fabric_lab.reproductions import Claim, ScenarioKeys, Simulate, Study, nearly_reaches
from p4fabric_lab.reproductions._figures import compared, grid
from p4fabric_lab.reproductions._measures import FOR_EVER, count, number, percent_less
from p4fabric_lab.reproductions._oversubscribed import CORE_LINKS, EDGE_PORTS, HOSTS, PODS, fat_tree
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.parts import Line, Part

PAPER = (
    "Zats, Iyer, Ananthanarayanan, Agarwal, Katz, Stoica and Vahdat, FastLane: Making Short Flows "
    "Shorter with Agile Drop Notification, SoCC 2015; as chapter 6 of Zats's dissertation "
    "(Berkeley, 2014)"
)

_RATE_BPS, _PORT_KB = 10**10, 128
_SIZES_KB, _BURSTS_KB, _LONG_BYTES = (2, 4, 8, 16, 32), (32, 64, 96, 128, 160), 10**6
_CROSSING_SHARE = (len(HOSTS) - len(HOSTS) // PODS) / (len(HOSTS) - 1)  # of flows, for the core
_WARM_UP_MS, _DRAIN_MS = 5, 30

_TCP, _HASHING, _SCATTER = "TCP", "FastLane with flow hashing", "FastLane with packet scatter"
_NOTICES = {"fastlane": {"buffer": "3.2KB"}}
_FEATURES: dict[str, ScenarioKeys] = {
    _TCP: {},
    _HASHING: _NOTICES,
    _SCATTER: {**_NOTICES, "load_balancer": "scatter"},
}


@dataclass(frozen=True)
class _Load:
    core: float  # the share of the core's links that is used
    short: float  # the share of that in short flows
    span_ms: int

    def traffic(self) -> list[ScenarioKeys]:
        """Bursts of every size of response are as likely."""
        host_bytes_per_s = self.core * CORE_LINKS * _RATE_BPS / 8 / _CROSSING_SHARE / len(HOSTS)
        stop = {"stop": f"{_WARM_UP_MS + self.span_ms}ms"}
        each_size = self.short * host_bytes_per_s / (1000 * sum(_BURSTS_KB))
        long = {"per_second": (1 - self.short) * host_bytes_per_s / _LONG_BYTES, "size": "1MB"}
        bursts = [
            {"per_second": each_size, "size": f"{kb}KB", "workers": [b // kb for b in _BURSTS_KB]}
            for kb in _SIZES_KB
        ]
        return [
            {"request_response": {**long, **stop}},
            *({"partition_aggregate": {**each, **stop}} for each in bursts),
        ]

    @property
    def end_ms(self) -> int:
        return _WARM_UP_MS + self.span_ms + _DRAIN_MS


def _scenario(load: _Load, system: str) -> ScenarioKeys:
    return {
        # A server takes 5 us over each packet, and enough at once to keep up with its link.
        "topology": fat_tree(f"{_RATE_BPS}bps", delay="1us", host_delay="6us"),
        "duration": f"{load.end_ms}ms",
        "queue_limit": f"{_PORT_KB}KB",
        "buffer": f"{2 * EDGE_PORTS * _PORT_KB}KB",  # so that only the limit counts
        "transport": {
            "kind": str(Path(__file__).with_name("ecn_reno.py")),
            "framing": "tcp",
            "handshake": False,
            "timeout": "1ms",
            "ecn": {"kmin": f"{2 * _PORT_KB}KB"},  # so that only CoDel marks
        },
        "features": {"codel": {}, **_FEATURES[system]},
        "traffic": load.traffic(),
    }


def _times(run: Database, load: _Load, system: str, size_bytes: int) -> dict[str, float]:
    """From a request's start. What did not finish counts in full against all but TCP."""
    unfinished = f"{load.end_ms * 10**6} - start_ns" if system == _TCP else FOR_EVER
    sql = f"""
        WITH responses AS (
            SELECT asked.start_ns, reply.start_ns + reply.fct_ns - asked.start_ns AS done_ns
            FROM flows reply JOIN flows asked ON asked.flow_id = reply.flow_id - 1
            WHERE reply.size_bytes = {size_bytes} AND asked.start_ns >= {_WARM_UP_MS * 10**6}
        ), times AS (SELECT coalesce(done_ns, {unfinished}) / 1e6 AS ms FROM responses)
        SELECT quantile_disc(ms, 0.999) AS tail, avg(ms) AS mean, count(*) AS flows,
            avg((ms > 1)::INT) AS slow
        FROM times"""
    return {name: float(value) for name, value in run.row(sql).items()}


def _compare(
    load: _Load, paper_percent: float, paper_long_percent: float | None, simulate: Simulate
) -> Iterator[Claim | Part]:
    runs = simulate.each({system: _scenario(load, system) for system in _FEATURES})
    short = {
        system: {f"{kb} KB": _times(run, load, system, 1000 * kb) for kb in _SIZES_KB}
        for system, run in runs.items()
    }
    tails = {system: {size: t["tail"] for size, t in short[system].items()} for system in runs}
    least = f"{_SIZES_KB[0]} KB"
    metric = "{} flows, % less than TCP with packet scatter".format
    gain = percent_less(tails[_SCATTER][least], tails[_TCP][least])
    yield nearly_reaches(metric(f"99.9th percentile of {least}"), paper_percent, gain)
    yield from compared(tails, "99.9th percentile (ms)", "Completion times of short flows.")
    counts = {
        "flows": {size: t["flows"] for size, t in short[_TCP].items()},
        "longer than a time-out (%)": {size: 100 * t["slow"] for size, t in short[_TCP].items()},
    }
    yield grid(counts, "under TCP")

    long = {system: _times(run, load, system, _LONG_BYTES)["mean"] for system, run in runs.items()}
    yield Line(f"Mean of 1 MB flows: {', '.join(f'{s} {ms:.2f} ms' for s, ms in long.items())}.")
    if paper_long_percent:
        gain = percent_less(long[_SCATTER], long[_TCP])
        yield nearly_reaches(metric("mean of 1 MB"), paper_long_percent, gain)
    sql = "SELECT coalesce(sum(packets), 0) FROM drops WHERE reason = 'notice_cap'"
    capped, lost = number(runs[_SCATTER], sql), count(runs[_SCATTER], "true_losses")
    yield Line(f"With packet scatter, the caps stopped the notices of {capped:g} of {lost} drops.")


def _study(name: str, load: _Load, percent: float, long_percent: float | None = None) -> Study:
    return Study(
        name,
        f"The core at {load.core:.0%}, of which {load.short:.0%} is short flows",
        f"{load.span_ms} ms of traffic. The paper gives neither its links' delay, nor CoDel's "
        "settings, nor TCP's first window: ours are 1 us, the defaults, and ten segments.",
        partial(_compare, load, percent, long_percent),
    )


STUDIES = (
    _study("6.5-light", _Load(0.2, 0.1, 200), 81),
    _study("6.5-heavy", _Load(0.8, 0.1, 40), 70, 62),
    _study("6.7", _Load(0.6, 0.5, 30), 70),
)
