"""What a shorter interval gains and costs, and one device's sawtooth (figure 3.19)."""

from collections.abc import Iterator
from itertools import pairwise

from p4fabric.clocks.timing import INTERVALS_PER_MEASUREMENT, MESSAGE_BYTES
from p4fabric_lab.report.charts import TIME_TITLE, line_chart, titled
from p4fabric_lab.reproductions import Claim, ScenarioKeys, Simulate, Study, at_most
from p4fabric_lab.reproductions._figures import curves
from p4fabric_lab.reproductions._measures import number
from p4fabric_lab.reproductions.sundial.baselines import MAX_DRIFT
from p4fabric_lab.reproductions.sundial.testbed import (
    INTERVAL_NS,
    RATE_BPS,
    ROOT,
    paper_fabric,
    scenario,
)
from p4fabric_lab.results.database import Database, Row
from p4fabric_lab.results.parts import Chart, Part

_INTERVALS_NS = (18_000, 45_000, INTERVAL_NS, 180_000, 450_000, 900_000)
_PODS = 3
_LINK_FAILS_NS, _ROOT_FAILS_NS, _END_NS = 10_030_000, 25_030_000, 35_000_000
_TOR, _HOST = "tor3_1", "h3_1"
_WIRE_BITS = 8 * (MESSAGE_BYTES + 24)  # with the checksum, preamble and gap
_FRAMES_PER_MEASUREMENT = 2
_BASE_NS = 5 * 5  # five hops
# Each with its span of the run, and its silence in intervals.
_PHASES = {
    "at rest": (0, _LINK_FAILS_NS, 1),
    "link failure": (_LINK_FAILS_NS, _ROOT_FAILS_NS, 3),
    "root failure": (_ROOT_FAILS_NS, _END_NS, 365 / 90),
}


def _scenario(interval_ns: int, parent: str | None) -> ScenarioKeys:
    faults: list[dict[str, object]] = [
        {"link_down": {"link": [_TOR, parent], "at": f"{_LINK_FAILS_NS}ns"}},
        {"switch_down": {"switch": ROOT, "at": f"{_ROOT_FAILS_NS}ns"}},
    ]
    if parent is None:
        return scenario(paper_fabric(_PODS), interval_ns, interval_ns, [])
    return scenario(paper_fabric(_PODS), interval_ns, _END_NS, faults)


def _peak_ns(run: Database, since_ns: int, until_ns: int) -> float:
    """The root's own hosts are left out, as they fail with it."""
    sql = f"""
        SELECT max(bound_ns) FROM clocks WHERE time_ns BETWEEN {since_ns} AND {until_ns}
        AND node NOT IN (SELECT node FROM clock_plans WHERE parent = '{ROOT}' AND node ^@ 'h')"""
    return number(run, sql)


def _link_share(run: Database) -> float:
    """Of one direction of a link in the tree. A clock has a row for each message that it takes."""
    period_ns = run.row(f"""
        SELECT median(gap_ns) AS ns FROM (
            SELECT time_ns - lag(time_ns) OVER (ORDER BY time_ns) AS gap_ns FROM clocks
            WHERE node = '{_HOST}' AND time_ns < {_LINK_FAILS_NS})""")["ns"]
    frames = 1 + _FRAMES_PER_MEASUREMENT / INTERVALS_PER_MEASUREMENT
    return float(frames * _WIRE_BITS * 1e9 / period_ns / RATE_BPS)


def _sawtooth(run: Database) -> Chart:
    peaks = run.rows(f"""
        SELECT time_ns, bound_ns, true_offset_ns FROM clocks
        WHERE node = '{_HOST}' AND time_ns - {_LINK_FAILS_NS} BETWEEN -500000 AND 4000000
        ORDER BY time_ns""")
    rows: list[Row] = []
    for before, peak in pairwise(peaks):
        trough_ns = peak["bound_ns"] - MAX_DRIFT * (peak["time_ns"] - before["time_ns"])
        for row, bound_ns in ((before, trough_ns), (peak, peak["bound_ns"])):
            rows.append({"name": "bound", "x": row["time_ns"] / 1e6, "y": round(bound_ns, 1)})
    rows += [
        {"name": "true offset", "x": row["time_ns"] / 1e6, "y": abs(row["true_offset_ns"])}
        for row in peaks
    ]
    caption = (
        "Figure 3.19: a host whose switch loses its primary link, until the controller has planned "
        "again. The peaks are sampled, and the troughs follow by equation 3.1."
    )
    return Chart(line_chart(rows, titled(TIME_TITLE), titled("ns")), caption)


def _run(simulate: Simulate) -> Iterator[Claim | Part]:
    (planned,) = simulate([_scenario(INTERVAL_NS, None)])
    parent = planned.row(f"SELECT parent FROM clock_plans WHERE node = '{_TOR}'")["parent"]
    runs = simulate.each({ns: _scenario(ns, parent) for ns in _INTERVALS_NS})
    bounds = {}
    for phase, (since_ns, until_ns, intervals) in _PHASES.items():
        peaks = {ns: _peak_ns(run, since_ns, until_ns) for ns, run in runs.items()}
        error = max(abs(peaks[ns] / (_BASE_NS + MAX_DRIFT * intervals * ns) - 1) for ns in runs)
        yield at_most(f"{phase}: greatest departure from equation 3.1, %", "none", 100 * error, 10)
        bounds[phase] = {ns / 1000: peak_ns for ns, peak_ns in peaks.items()}
    shares = {interval_ns: _link_share(run) for interval_ns, run in runs.items()}
    yield at_most("share of a 100 Gb/s link at 90 us, %", "< 0.01", 100 * shares[INTERVAL_NS], 0.01)
    xaxis = titled("interval (us)", type="log")
    yaxis = titled("greatest bound (ns)", type="log")
    yield curves(bounds, xaxis, yaxis, "The bound against the interval.")
    yield curves(
        {"a link in the tree": {ns / 1000: share * RATE_BPS / 1e6 for ns, share in shares.items()}},
        xaxis,
        titled("Mb/s", type="log"),
        "The bandwidth against the interval: the measured rate of messages times their size on "
        "the wire, plus the frames that measure delay.",
    )
    yield _sawtooth(runs[INTERVAL_NS])


STUDY = Study(
    "interval",
    "The bound and the bandwidth against the interval",
    f"The paper has no such figure. {_PODS} pods, with time-outs in proportion to the interval. "
    "Past 100 ns of drift, a switch's table rounds it up by as much as 8%.",
    _run,
)
