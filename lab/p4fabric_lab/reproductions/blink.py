"""Blink under silent faults and under noise, against the simulator's losses, and on Linux's TCP."""

from collections.abc import Iterator, Sequence
from statistics import median

from p4fabric_lab.report.charts import loss_chart
from p4fabric_lab.reproductions import Claim, ScenarioKeys, Simulate, Study, at_least, at_most
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.parts import Chart, Line
from p4fabric_lab.targets.emulation.requirements import obstacle

PAPER = (
    "Holterbach, Costa Molero, Apostolaki, Dainotti, Vissicchio and Vanbever, Blink: Fast "
    "Connectivity Recovery Entirely in the Data Plane, NSDI 2019"
)
_SPINES = ("spine1", "spine2", "spine3", "spine4")
_FAULT_S, _DURATION_S = 3, 8
_SEEDS = range(1, 13)
_LINUX_CONNECTIONS, _LINUX_PERIOD_S = 36, 0.1


def _fabric(spines: int, rate: str, delay: str) -> ScenarioKeys:
    shape = {"leaves": 2, "spines": spines, "hosts_per_leaf": 1, "rate": rate, "delay": delay}
    return {"topology": {"leaf_spine": shape}, "features": {"blink": {}}}


def _scenario(seed: int, faults: Sequence[object]) -> ScenarioKeys:
    """With Linux's time-out, so that times can be set beside the paper's."""
    starts_ms = range(seed, 1000, 8)  # a seed so also changes where each flow is in its cycle
    flows = [{"src": "h1", "dst": "h2", "size": "10MB", "start": f"{ms}ms"} for ms in starts_ms]
    return {
        **_fabric(len(_SPINES), "50Mbps", "2ms"),
        "seed": seed,
        "duration": f"{_DURATION_S}s",
        "transport": {"kind": "cubic", "timeout": "200ms"},
        "traffic": [{"flow": flow} for flow in flows],
        "faults": list(faults),
    }


def _black_hole(spine: str, at_s: float = _FAULT_S) -> object:
    return {"blackhole": {"switch": spine, "dst": "h2", "at": f"{at_s}s"}}


def _noise(rate: float, spines: Sequence[str]) -> list[object]:
    return [{"random_drop": {"link": ["leaf1", spine], "rate": rate}} for spine in spines]


def _score(run: Database) -> tuple[set[str], set[str], float]:
    """The links that truly swallowed packets, those that Blink blamed, and when losses ended."""
    holes = run.rows("""
        SELECT upstream || '->' || downstream AS place, max(time_ns) / 1e9 AS last_s
        FROM true_losses WHERE cause = 'blackhole' GROUP BY place""")
    blamed = run.rows("SELECT place FROM findings WHERE kind IN ('reroute', 'no_backup')")
    lasted_s = max((hole["last_s"] - _FAULT_S for hole in holes), default=0)
    return {hole["place"] for hole in holes}, {row["place"] for row in blamed}, lasted_s


def _failures(simulate: Simulate) -> Iterator[Claim | Chart]:
    runs = simulate([_scenario(s, [_black_hole(_SPINES[s % len(_SPINES)])]) for s in _SEEDS])
    scores = [_score(run) for run in runs]
    found = sum(bool(holes) and holes <= blamed for holes, blamed, _ in scores)
    yield at_least("failures that are rerouted, %", 83.9, 100 * found / len(runs), 80)
    wrong = sum(len(blamed - holes) for holes, blamed, _ in scores)
    yield at_most("sound next hops that are blamed", "not given", wrong, 0)
    lasted_s = median(seconds for _, _, seconds in scores)
    yield at_most("from the fault to the last loss, median, s", 0.778, lasted_s, 1)
    caption = "Losses around a black hole in one of four spines."
    yield Chart(loss_chart(runs[0], "true_losses", _DURATION_S * 10**9), caption)


def _false_alarms(simulate: Simulate) -> Iterator[Claim]:
    for percent, paper in ((3, 0), (8, "not compared")):
        runs = simulate([_scenario(s, _noise(percent / 100, _SPINES)) for s in _SEEDS[:6]])
        fired = sum(bool(_score(run)[1]) for run in runs)
        yield at_most(f"runs with a reroute at {percent}% random loss", paper, fired, 0)


def _backups(simulate: Simulate) -> Iterator[Claim]:
    runs = simulate([_scenario(s, list(map(_black_hole, _SPINES[:2]))) for s in _SEEDS[:4]])
    scores = [_score(run) for run in runs]
    exact = sum(holes == blamed for holes, blamed, _ in scores)
    yield at_least("runs that give up both dead next hops, and no other", "all", exact, len(runs))
    longest_s = max(seconds for _, _, seconds in scores)
    yield at_most("from the fault to the last loss, worst, s", "1 s more", longest_s, 2)


def _on_linux(target: str) -> Iterator[Claim | Line]:
    silence_s: float | None = None
    reroutes: int | None = None
    if reason := obstacle(target):
        yield Line(f"This cannot be measured here: the {target} target {reason}.", "warning")
    else:
        from p4fabric_lab.targets.emulation.outage import Streams, measure_outage  # loads Mininet

        spines, streams = _SPINES[:3], Streams("h1", "h2", _LINUX_CONNECTIONS, _LINUX_PERIOD_S)
        fabric = {**_fabric(len(spines), "20Mbps", "1ms"), "duration": "5s"}
        cut = measure_outage(target, {**fabric, "faults": [_black_hole("spine1", 1)]}, streams)
        noisy = measure_outage(target, {**fabric, "faults": _noise(0.03, spines)}, streams)
        silence_s = max(cut.longest_silences_s)
        reroutes = sum(row["kind"] in ("reroute", "no_backup") for row in noisy.findings)
        yield from (Line(f"{finding['detail']}.") for finding in cut.findings)
        yield Line(f"At 3% loss, Linux retransmitted {noisy.retransmissions} segments.")
        yield from (Line(o.health.verdict, "warning") for o in (cut, noisy) if o.health.overloaded)
    yield at_most("longest silence of any connection, s", "about 1", silence_s, 1.25)
    yield at_most("reroutes at 3% random loss", 0, reroutes, 0)


_SIMULATED = (
    "about 125 long flows over four paths, in place of flows drawn from backbone traces. One path "
    "fails, where the paper's whole prefix does."
)
STUDIES = (
    Study("failures", "Silent failures (section 6.1.1)", _SIMULATED, _failures),
    Study("noise", "Random loss (section 6.1.2)", "the same, with both ways lossy.", _false_alarms),
    Study("backups", "A backup that is dead too (section 6.2)", "two paths fail.", _backups),
    *(
        Study(
            target,
            f"Linux's TCP in Mininet, on {target}",
            f"{_LINUX_CONNECTIONS} connections over three paths, for 5 real seconds.",
            lambda _, target=target: _on_linux(target),  # type: ignore[misc]
        )
        for target in ("live", "bmv2")
    ),
)
