"""Section 3.6.1: the bound at rest and through 50 failures, beside the other schemes'."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from p4fabric_lab.report.charts import line_chart, titled
from p4fabric_lab.reproductions import Claim, Simulate, Study, at_least, at_most, near
from p4fabric_lab.reproductions._figures import bars
from p4fabric_lab.reproductions._measures import count, number
from p4fabric_lab.reproductions.sundial.baselines import PTP_DTP, RIVALS, STEPS
from p4fabric_lab.reproductions.sundial.failures import SPACING_NS, Failure, random_failures
from p4fabric_lab.reproductions.sundial.testbed import INTERVAL_NS, paper_fabric, scenario
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.parts import Chart, Line, Part
from p4fabric_lab.views.clocks import bound_chart

_TICK_DRIFT_NS = 1  # the root looks at its timer every 5 us
_PAPER_STEADY_NS = {"PTP": 800_000, "PTP+DTP": 20_000, "Huygens": 400_000}
_SCALED = (
    "The paper's 276 switches are simulated, with 528 hosts, in a Clos of ours with its depths. "
    "Other schemes' bounds are calculated by equation 3.1, on the same tree."
)


@cache
def _failures() -> list[Failure]:
    return random_failures(paper_fabric(), seed=1)


def _end_ns() -> int:
    return _failures()[-1].at_ns + SPACING_NS


def _run(simulate: Simulate) -> Database:
    faults = [failure.fault for failure in _failures()]
    return simulate([scenario(paper_fabric(), INTERVAL_NS, _end_ns(), faults)])[0]


def _is_connected() -> str:
    """SQL. A host whose switch has failed hears nobody, so its bound rightly grows for ever."""
    cases = (
        f"NOT (time_ns >= {each.at_ns} AND list_contains({sorted(each.cut_off)}, node))"
        for each in _failures()
        if each.cut_off
    )
    return " AND ".join(cases)


def _within(metric: str, paper_ns: int, ours_ns: int) -> Claim:
    return at_most(metric, paper_ns, ours_ns, paper_ns + _TICK_DRIFT_NS)


def _at_rest(simulate: Simulate) -> Iterator[Claim | Part]:
    run = _run(simulate)
    nodes = run.rows(f"""
        SELECT depth, max(bound_ns) AS peak_ns FROM clocks JOIN clock_plans USING (node)
        WHERE clocks.time_ns < {SPACING_NS} AND clock_plans.time_ns = 0 AND depth > 0
        GROUP BY node, depth""")
    depths, peaks_ns = (np.array([node[key] for node in nodes]) for key in ("depth", "peak_ns"))
    yield near("depth of the tree", 5, int(depths.max()), 0)
    yield _within("Sundial's greatest bound, ns", 43, int(peaks_ns.max()))
    peaks = {"Sundial": peaks_ns}
    for name, scheme in RIVALS.items():
        peaks[name] = scheme.bound_ns(depths, scheme.interval_ns)
        yield near(f"{name}'s, ns", _PAPER_STEADY_NS[name], float(peaks[name].max()), 0.01)
    gain = min(peaks[name].max() for name in RIVALS) / peaks_ns.max()
    yield at_least("the best of those over Sundial's", "two orders of magnitude", gain, 100)
    rows = [
        {"name": name, "x": float(bound_ns), "y": float((each <= bound_ns).mean())}
        for name, each in peaks.items()
        for bound_ns in (each.min() * 0.999, *np.unique(each))
    ]
    axes = titled("peak bound (ns)", type="log"), titled("share of devices", tickformat=".0%")
    chart = line_chart(rows, *axes, shape="hv", hovermode="closest")
    yield Chart(chart, "Figure 3.18, for the peak of each device's sawtooth.")


def _through_failures(simulate: Simulate) -> Iterator[Claim | Part]:
    run, failures = _run(simulate), _failures()
    starts = ", ".join(f"({each.at_ns}, '{each.kind}')" for each in failures)
    peaks_ns = {
        row["kind"]: row["peak_ns"]
        for row in run.rows(f"""
            SELECT kind, max(bound_ns) AS peak_ns
            FROM clocks ASOF JOIN (VALUES {starts}) AS failures(at_ns, kind) ON time_ns >= at_ns
            WHERE {_is_connected()} GROUP BY kind""")
    }
    deepest = run.row("SELECT max(backup_depth) AS hops FROM clock_plans")["hops"]
    yield near("greatest backup depth, in all plans", 6, deepest, 0)
    yield _within("greatest bound through 24 link failures, ns", 84, peaks_ns["link"])
    limit_ns = 84 + _TICK_DRIFT_NS
    yield at_most("through 23 switches' failures, ns", "as a link's", peaks_ns["switch"], limit_ns)
    yield at_most("through 2 domains' failures, ns", "as a link's", peaks_ns["domain"], limit_ns)
    yield _within("through the root's, ns", 103, peaks_ns["root"])
    samples, past = run.row(
        "SELECT count(*), count(*) FILTER (abs(true_offset_ns) > bound_ns) FROM clocks"
    ).values()
    yield at_most(f"true offsets past the bound, of {samples:,}", "none", past, 0)
    unbounded = count(run, "gaps", "table_name = 'clocks'")
    yield at_most("times that a device had no bound", "none", unbounded, 0)
    ours_ns = float(PTP_DTP.bound_ns(5, PTP_DTP.silence_ns()))
    yield near("PTP+DTP through a link failure, ns", 40_000, ours_ns, 0.01)
    yield Line(
        "The paper's deepest device adds a hop's 5 ns as it turns to its backup parent. Ours is a "
        "host, which has none, and keeps the depth of the last message that it took."
    )
    cut_off = len(frozenset().union(*(each.cut_off for each in failures)))
    yield Line(
        f"{cut_off} hosts lost their only switch. Their bounds then grow, and count only as true."
    )
    yield Chart(bound_chart(run, _end_ns(), _is_connected()), "The bound through all 50 failures.")
    yield _comparison(int(peaks_ns["link"]), run)


def _comparison(link_failure_ns: int, run: Database) -> Chart:
    steady_ns = number(run, f"SELECT max(bound_ns) FROM clocks WHERE time_ns < {SPACING_NS}")
    bounds_ns = {
        name: scheme.bound_ns(5, [scheme.interval_ns, scheme.silence_ns()]).tolist()
        for name, scheme in (RIVALS | STEPS).items()
    } | {"Sundial": [steady_ns, link_failure_ns]}
    table = {
        when: {name: both[index] for name, both in bounds_ns.items()}
        for index, when in enumerate(("at rest", "through a link failure"))
    }
    caption = "The peaks of figures 3.19 and 3.21: what each of Sundial's ideas gains."
    return bars(table, "greatest bound (ns)", caption, log=True)


STUDIES = (
    Study("3.18", "The bound without failures", _SCALED, _at_rest),
    Study(
        "3.19",
        "The bound through 50 successive random failures",
        f"{_SCALED} Failures come every {SPACING_NS // 10**6} ms, not every 7 s.",
        _through_failures,
    ),
)
