"""The table `runs`, with a row for each run of a sweep, and the page that compares them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from html import escape
from pathlib import Path

import pyarrow as pa

from p4fabric.units import format_size, format_time
from p4fabric_lab.console import Grid
from p4fabric_lab.report.charts import bar_chart, slowdown_by_size, titled
from p4fabric_lab.report.comparisons import (
    queue_comparison,
    queue_distribution,
    slowdown_comparison,
)
from p4fabric_lab.results.database import Row
from p4fabric_lab.results.folder import REPORT, RUNS, stored_summary
from p4fabric_lab.results.parts import Chart, Line, Links, Part, Section, counted
from p4fabric_lab.results.stored import open_result
from p4fabric_lab.sweeps.grid import Point

_MAX_LINES = 24
_MEASURES = pa.schema(
    {
        "status": pa.string(),
        **dict.fromkeys(("flows", "unfinished_flows", "lost_packets"), pa.int64()),
        **dict.fromkeys(("slowdown_p50", "slowdown_p95", "slowdown_p99"), pa.float64()),
        **dict.fromkeys(("queue_p99_bytes", "queue_max_bytes", "pauses", "paused_ns"), pa.int64()),
        "simulated_ns": pa.int64(),
        "wall_s": pa.float64(),
        "error": pa.string(),
    }
)
_SHOWN = {
    "unfinished": ("unfinished_flows", "{:,}".format),
    "lost": ("lost_packets", "{:,}".format),
    "slowdown p50": ("slowdown_p50", "{:.2f}".format),
    "p95": ("slowdown_p95", "{:.2f}".format),
    "p99": ("slowdown_p99", "{:.2f}".format),
    "queue p99": ("queue_p99_bytes", format_size),
    "max": ("queue_max_bytes", format_size),
    "pauses": ("pauses", "{:,}".format),
    "paused": ("paused_ns", format_time),
}
_RUN = """
    SELECT quantile_cont(fct_ns / ideal_fct_ns, 0.5) AS slowdown_p50,
           quantile_cont(fct_ns / ideal_fct_ns, 0.95) AS slowdown_p95,
           quantile_cont(fct_ns / ideal_fct_ns, 0.99) AS slowdown_p99,
           (SELECT quantile_disc(bytes, 0.99) FROM queues) AS queue_p99_bytes,
           (SELECT max(bytes) FROM queues) AS queue_max_bytes
    FROM flows"""
_PAUSES = "SELECT count(*) AS pauses, coalesce(sum(duration_ns), 0) AS paused_ns FROM pauses"


@dataclass(frozen=True)
class Measured:
    point: Point
    row: Row
    slowdowns: list[Row] = field(default_factory=list)
    queues: list[Row] = field(default_factory=list)


def measure(point: Point, folder: Path) -> Measured:
    summary, database = stored_summary(folder) or {}, open_result(folder)
    counts = summary["counts"]
    row = {
        "status": summary["ended"],
        "flows": counts["flows"],
        "unfinished_flows": counts["unfinished_flows"],
        "lost_packets": counts["true_losses"],
        "simulated_ns": summary["simulated_ns"],
        "wall_s": summary["wall_s"],
        **database.row(_RUN),
        **(database.row(_PAUSES) if "pauses" in database.names else {}),
    }
    return Measured(point, row, slowdown_by_size(database), queue_distribution(database))


def runs_table(runs: Sequence[Measured]) -> pa.Table:
    measures = pa.Table.from_pylist([run.row for run in runs], _MEASURES)
    varied = {key: _column([run.point.values[key] for run in runs]) for key in runs[0].point.values}
    names = [run.point.name for run in runs]
    return pa.table({"run": names, **varied, **{n: measures[n] for n in _MEASURES.names}})


def _column(texts: list[str]) -> pa.Array:
    """Numbers, if they all are."""
    for kind in (pa.int64(), pa.float64()):
        with suppress(pa.ArrowInvalid):
            return pa.array(texts).cast(kind)
    return pa.array(texts)


def overview(runs: Sequence[Measured]) -> Section:
    shown = {h: c for h, c in _SHOWN.items() if any(run.row.get(c[0]) is not None for run in runs)}
    rows = [
        (
            *run.point.values.values(),
            run.row["status"],
            *("-" if run.row.get(n) is None else show(run.row[n]) for n, show in shown.values()),
        )
        for run in runs
    ]
    parts: list[Part] = [Grid((*runs[0].point.values, "ended", *shown), rows, list(shown))]
    parts += [
        Line(f"{run.point.label} failed: {run.row['error']}", "warning")
        for run in runs
        if "error" in run.row
    ]
    if any(run.row.get("unfinished_flows") for run in runs):
        parts.append(Line("Slowdowns leave out the flows that did not finish.", "warning"))
    return Section(counted(len(runs), "run"), parts)


def comparisons(runs: Sequence[Measured]) -> list[Section]:
    done = {run.point.label: run for run in runs if "error" not in run.row}
    drawn = dict(list(done.items())[:_MAX_LINES])
    cut = f" Only the first {_MAX_LINES} runs are drawn." if len(drawn) < len(done) else ""
    by_size = {label: run.slowdowns for label, run in drawn.items()}
    slowdowns = [
        Chart(slowdown_comparison(by_size, percentile), f"The {words} of each bin of flows.{cut}")
        for percentile, words in ((99, "99th percentile"), (95, "95th percentile"), (50, "median"))
    ]
    queues = queue_comparison({label: run.queues for label, run in drawn.items()})
    reports = {label: f"{RUNS}/{run.point.name}/{REPORT}" for label, run in done.items()}
    return [
        Section("Slowdown by flow size", slowdowns),
        Section("Queues", [Chart(queues, f"The CDF of every sample of every switch port.{cut}")]),
        Section("PFC pauses", [_pauses(done)]),
        Section("Each run's report", [Links(reports)]),
    ]


def _pauses(runs: Mapping[str, Measured]) -> Part:
    rows = [
        {"name": "paused", "x": escape(label, False), "y": run.row["paused_ns"] / 1e6}
        for label, run in runs.items()
        if "paused_ns" in run.row
    ]
    if not rows:
        return Line("PFC was off in every run; `pfc: true` turns it on.")
    if not any(row["y"] for row in rows):
        return Line("No port was paused in any run.", "good")
    figure = bar_chart(rows, {"type": "category"}, titled("time paused (ms)"), showlegend=False)
    return Chart(figure, "The time that ports were paused, summed over the ports.")
