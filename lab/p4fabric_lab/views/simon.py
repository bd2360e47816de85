"""The queues that SIMON's probes waited in, and how far off its estimates were."""

from p4fabric.units import format_size, format_time
from p4fabric_lab.console import Grid
from p4fabric_lab.report.queue_estimates import estimates_chart
from p4fabric_lab.results.database import Row
from p4fabric_lab.results.parts import Line, Part, Query, Section, counted
from p4fabric_lab.results.queue_errors import queue_errors
from p4fabric_lab.views import Scene

ORDER = 35
TABLES = ("queue_estimates",)

_QUEUES = 5


def view(scene: Scene) -> Section:
    database = scene.database
    totals = database.row("""
        SELECT count(DISTINCT time_ns) AS intervals, count(*) FILTER (bytes IS NULL) AS unknown,
               count(*) FILTER (ambiguous) AS ambiguous, count(*) AS estimates
        FROM queue_estimates""")
    if not totals["intervals"]:
        return Section("SIMON", [Line("No whole interval was probed.", "warning")])
    said = (
        f"Of {counted(totals['estimates'], 'depth')} in "
        f"{counted(totals['intervals'], 'interval')}, "
        f"{totals['unknown']:,} had no timed probe, and {totals['ambiguous']:,} are ambiguous."
    )
    deepest = database.rows(f"""
        SELECT node || '->' || peer AS queue, max(bytes) AS peak, avg(bytes) AS mean,
               max(wait_ns) AS wait_ns, arg_max(time_ns, (bytes, -time_ns)) AS time_ns
        FROM queue_estimates GROUP BY queue HAVING peak > 0
        ORDER BY peak DESC, queue LIMIT {_QUEUES}""")
    headers = ("queue", "mean", "peak", "its wait", "at")
    rows = [
        (
            row["queue"],
            *(format_size(round(row[name])) for name in ("mean", "peak")),
            format_time(row["wait_ns"]),
            scene.when(row["time_ns"]),
        )
        for row in deepest
    ]
    parts: list[Part] = [Line(said)]
    parts.append(Grid(headers, rows, headers[1:]) if rows else Line("No probe had to wait."))
    if "queues" in database.names and (errors := queue_errors(database))["estimates"]:
        parts.append(Line(_score(errors)))
        totals = errors | totals
    parts += [
        estimates_chart(database, scene.span_ns),
        Query("By interval", "SELECT * FROM queue_estimates WHERE bytes > 0"),
    ]
    return Section("SIMON", parts, {"simon": totals})


def _score(errors: Row) -> str:
    def compared(prefix: str) -> str:
        ours, zeros = (
            round(errors[prefix + name]) for name in ("error_bytes", "zeros_error_bytes")
        )
        return f"{format_size(ours)} (all zeros: {format_size(zeros)})"

    busy = f", and in busy queues {compared('busy_')}" if errors["busy_estimates"] else ""
    return f"Against the true depths, the RMS error is {compared('')}{busy}."
