"""Blink under silent faults and under noise, against the simulator's losses, and on Linux's TCP."""

import random
from collections.abc import Iterator, Sequence
from statistics import median

from p4fabric_lab.report.charts import loss_chart
from p4fabric_lab.reproductions import Claim, ScenarioKeys, Simulate, Study, at_least, at_most
from p4fabric_lab.reproductions._linux import on_each_target, overloads
from p4fabric_lab.reproductions._measures import number
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.parts import Chart, Line, Part

PAPER = (
    "Holterbach, Costa Molero, Apostolaki, Dainotti, Vissicchio and Vanbever, Blink: Fast "
    "Connectivity Recovery Entirely in the Data Plane, NSDI 2019"
)
_SPINES = ("spine1", "spine2", "spine3", "spine4")
_FAULT_S, _DURATION_S = 2, 5
_SEEDS, _FLOWS = range(1, 13), 128
_LINUX_CONNECTIONS, _LINUX_PERIOD_S = 36, 0.1


def _fabric(spines: int, rate: str, delay: str) -> ScenarioKeys:
    shape = {"leaves": 2, "spines": spines, "hosts_per_leaf": 1, "rate": rate, "delay": delay}
    return {"topology": {"leaf_spine": shape}, "features": {"blink": {}}}


def _scenario(seed: int, faults: Sequence[object]) -> ScenarioKeys:
    """With Linux's time-out, so that times can be set beside the paper's."""
    starts_ms = random.Random(seed).sample(range(1000), _FLOWS)
    flows = [{"src": "h1", "dst": "h2", "size": "10MB", "start": f"{ms}ms"} for ms in starts_ms]
    return {
        **_fabric(len(_SPINES), "50Mbps", "2ms"),
        "seed": seed,
        "duration": f"{_DURATION_S}s",
        "transport": {"kind": "cubic", "timeout": "200ms"},
        "traffic": [{"flow": flow} for flow in flows],
        "faults": list(faults),
        "record": ["throughput"],
        "queue_interval": "20ms",
    }


def _black_hole(spine: str, at_s: float = _FAULT_S) -> object:
    return {"blackhole": {"switch": spine, "dst": "h2", "at": f"{at_s}s"}}


def _noise(rate: float, spines: Sequence[str]) -> list[object]:
    return [{"random_drop": {"link": ["leaf1", spine], "rate": rate}} for spine in spines]


def _dead(run: Database) -> set[str]:
    sql = "SELECT upstream, downstream FROM true_losses WHERE cause = 'blackhole' GROUP BY ALL"
    return {f"{row['upstream']}->{row['downstream']}" for row in run.rows(sql)}


def _blamed(run: Database) -> set[str]:
    sql = "SELECT place FROM findings WHERE kind IN ('reroute', 'no_backup')"
    return {row["place"] for row in run.rows(sql)}


def _longest_silence_s(run: Database) -> float:
    """Of any flow at its receiver. No flow has the time to finish."""
    sql = f"""
        SELECT max(next_ns - time_ns) / 1e9 FROM (
            SELECT time_ns, lead(time_ns, 1, {_DURATION_S}e9::BIGINT)
                OVER (PARTITION BY flow_id ORDER BY time_ns) AS next_ns
            FROM throughput)"""
    return number(run, sql)


def _failures(simulate: Simulate) -> Iterator[Claim | Part]:
    runs = simulate([_scenario(s, [_black_hole(_SPINES[s % len(_SPINES)])]) for s in _SEEDS])
    found = [run for run in runs if _dead(run) and _dead(run) <= _blamed(run)]
    yield at_least("failures that are rerouted, %", 83.9, 100 * len(found) / len(runs), 80)
    wrong = sum(len(_blamed(run) - _dead(run)) for run in runs)
    yield at_most("sound next hops that are blamed", "not given", wrong, 0)
    sql = f"SELECT min(time_ns) / 1e9 - {_FAULT_S} FROM reroutes"
    delay_s = median(number(run, sql) for run in found) if found else None
    yield at_most("from the fault to the reroute, median, s", 0.778, delay_s, 1)
    silence_s = max(map(_longest_silence_s, runs))
    yield at_most("longest silence of any flow, s", "about 1", silence_s, 1)
    caption = "Losses around a black hole in one of four spines."
    yield Chart(loss_chart(runs[0], "true_losses", _DURATION_S * 10**9), caption)


def _false_alarms(simulate: Simulate) -> Iterator[Claim]:
    for percent, paper in ((3, 0), (8, 1.3)):
        runs = simulate([_scenario(s, _noise(percent / 100, _SPINES)) for s in _SEEDS])
        fired = 100 * sum(bool(_blamed(run)) for run in runs) / len(runs)
        yield at_most(f"runs with a reroute at {percent}% random loss, %", paper, fired, paper)


def _backups(simulate: Simulate) -> Iterator[Claim]:
    runs = simulate([_scenario(s, list(map(_black_hole, _SPINES[:2]))) for s in _SEEDS[:4]])
    exact = sum(_dead(run) == _blamed(run) for run in runs)
    yield at_least("runs that give up both dead next hops, and no other", "all", exact, len(runs))
    yield at_most("longest silence of any flow, s", 1.7, max(map(_longest_silence_s, runs)), 2)


def _on_linux(target: str, _: Simulate) -> Iterator[Claim | Part]:
    from p4fabric_lab.targets.emulation.linux_tcp import Streams, measure_outage

    spines, streams = _SPINES[:3], Streams("h1", "h2", _LINUX_CONNECTIONS, _LINUX_PERIOD_S)
    fabric = {**_fabric(len(spines), "20Mbps", "1ms"), "duration": "5s"}
    cut = measure_outage(target, {**fabric, "faults": [_black_hole("spine1", 1)]}, streams)
    connections = zip(cut.longest_silences_s, cut.retransmissions, strict=True)
    silences_s = [seconds for seconds, retransmissions in connections if retransmissions > 1]
    metric = "silence of the connections that were cut off, {}, s".format
    yield at_most(metric("median"), "about 1", median(silences_s) if silences_s else None, 1.25)
    yield at_most(metric("longest"), "not given", max(silences_s, default=None), 2)
    yield from (Line(f"{finding['detail']}.") for finding in cut.findings)

    noisy = measure_outage(target, {**fabric, "faults": _noise(0.03, spines)}, streams)
    reroutes = sum(row["kind"] in ("reroute", "no_backup") for row in noisy.findings)
    yield at_most("reroutes at 3% random loss", 0, reroutes, 0)
    yield Line(f"At 3% loss, Linux retransmitted {sum(noisy.retransmissions)} segments.")
    yield from overloads({"The black hole": cut.health, "Random loss": noisy.health})


_SIMULATED = (
    f"{_FLOWS} long flows over four paths, in place of flows drawn from backbone traces. One path "
    "fails, where the paper's whole prefix does."
)
STUDIES = (
    Study("failures", "Silent failures (section 6.1.1)", _SIMULATED, _failures),
    Study("noise", "Random loss (section 6.1.2)", "the same, with both ways lossy.", _false_alarms),
    Study("backups", "A backup that is dead too (section 6.2)", "two paths fail.", _backups),
    *on_each_target(
        "Linux's TCP in Mininet",
        f"{_LINUX_CONNECTIONS} connections over three paths, for 5 real seconds.",
        _on_linux,
    ),
)
