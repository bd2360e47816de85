"""Sundial's bound over time, beside how far clocks truly were from their roots."""

from p4fabric.units import format_time
from p4fabric_lab.report.charts import TIME_TITLE, line_chart, titled
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.parts import Chart, Figure, Line, Part, Query, Section, Tile, counted
from p4fabric_lab.views import Scene

ORDER = 68
TABLES = ("clocks",)

_POINTS = 500
_LOGARITHMIC_RANGE = 20
_EXCEEDED = "abs(true_offset_ns) > bound_ns"
_CAPTION = "Each point is the worst sample of its interval. A root's own bound is 0, and left out."
_TOTALS = f"""
    SELECT count(*) AS samples, count(DISTINCT node) AS nodes,
           median(bound_ns)::BIGINT AS median_bound_ns, max(bound_ns) AS max_bound_ns,
           max(abs(true_offset_ns)) AS max_true_offset_ns,
           count(*) FILTER ({_EXCEEDED}) AS samples_past_bound
    FROM clocks WHERE node <> root"""


def bound_chart(database: Database, span_ns: int, where: str = "true") -> Figure | None:
    bins = database.rows(f"""
        WITH peaks AS (
            SELECT time_ns // {span_ns // _POINTS + 1} AS bin, min(time_ns) AS first_ns,
                   max(bound_ns) AS bound, max(abs(true_offset_ns)) AS truth
            FROM clocks WHERE node <> root AND ({where}) GROUP BY bin, node)
        SELECT min(first_ns) AS first_ns, max(bound) AS worst, median(bound) AS median,
               max(truth) AS truth
        FROM peaks GROUP BY bin ORDER BY bin""")
    names = {"worst": "greatest bound", "median": "median bound", "truth": "greatest true offset"}
    rows = [
        {"name": name, "x": row["first_ns"] / 1e6, "y": row[key]}
        for key, name in names.items()
        for row in bins
        if row[key] is not None
    ]
    worst = sorted(row["worst"] for row in bins)
    is_wide = bool(worst) and worst[-1] > _LOGARITHMIC_RANGE * worst[len(worst) // 10]
    yaxis = titled("ns", type="log", rangemode="normal") if is_wide else titled("ns")
    return line_chart(rows, titled(TIME_TITLE), yaxis)


def view(scene: Scene) -> Section | None:
    database = scene.database
    totals = database.row(_TOTALS)
    if not totals["samples"]:
        return None
    peak = database.row("SELECT node, time_ns FROM clocks ORDER BY bound_ns DESC, 2, 1 LIMIT 1")
    greatest = format_time(totals["max_bound_ns"])
    parts: list[Part] = [
        Tile(greatest, "greatest clock bound"),
        Line(
            f"The bound of {counted(totals['nodes'], 'clock')} was "
            f"{format_time(totals['median_bound_ns'])} at the median, and at most {greatest} "
            f"({peak['node']} at {scene.when(peak['time_ns'])})."
        ),
    ]
    if totals["samples_past_bound"]:
        past = counted(totals["samples_past_bound"], "sample")
        parts += [
            Line(f"The true offset was past the bound in {past}.", "warning"),
            Query("Which", f"SELECT * FROM clocks WHERE {_EXCEEDED}"),
        ]
    elif totals["max_true_offset_ns"] is not None:
        truth = format_time(totals["max_true_offset_ns"])
        parts.append(Line(f"The true offset was at most {truth}, and never past it.", "good"))
    parts.append(Chart(bound_chart(database, scene.span_ns), _CAPTION))
    return Section("Clocks", parts, {"clocks": totals})
