"""The incidents that the controller reported, in words and in time."""

from html import escape
from itertools import cycle
from textwrap import wrap

from p4fabric_lab.console import Grid
from p4fabric_lab.report.charts import COLOURS, TIME_TITLE, figure, titled
from p4fabric_lab.report.topology_map import CAUSE_COLOURS
from p4fabric_lab.results.database import Row
from p4fabric_lab.results.parts import Chart, Figure, Line, Part, Query, Section, Tile
from p4fabric_lab.views import LISTED_ROWS, PAGE_ROWS, TERMINAL_ROWS, Run, Scene

ORDER = 10
TABLES = ("findings",)

_HOVER_COLUMNS = 70
# A busy fabric has many full queues, which must not crowd its faults out of the list.
_FAULTS_FIRST = "kind IN ('congestion', 'microburst', 'standing_queue', 'stalled_flows')"
_WITH_ENDS = """
    SELECT findings.*, until_ns FROM findings LEFT JOIN incidents USING (time_ns, kind, place)"""


def view(scene: Scene) -> Section:
    is_run = isinstance(scene, Run)
    order = f"ORDER BY {_FAULTS_FIRST}, time_ns {'' if is_run else 'DESC'}, kind, place, detail"
    findings = scene.database.rows(f"FROM findings {order} LIMIT {LISTED_ROWS}")
    total, shown = scene.count("findings"), findings[: PAGE_ROWS if is_run else TERMINAL_ROWS]
    rows = [(scene.when(row["time_ns"]), row["kind"], _sentence(row)) for row in shown]
    parts: list[Part] = [
        Tile(f"{total:,}", "findings"),
        Grid(("time", "kind", "what happened"), rows, ("time",))
        if rows
        else Line("The controller reported nothing."),
    ]
    if total > TERMINAL_ROWS:
        parts.append(Query(f"All {total:,} findings", "SELECT * FROM findings"))
    if "incidents" in scene.database.names:
        shown = scene.database.rows(f"{_WITH_ENDS} {order} LIMIT {len(shown)}")
    timeline = _timeline(shown, scene.span_ns)
    parts.append(Chart(timeline, "When each finding began and, for losses, how long it lasted."))
    return Section("Findings", parts, {"findings": findings})


def _sentence(finding: Row) -> str:
    place, detail = finding["place"] or "", finding["detail"] or ""
    return detail if all(node in detail for node in place.split("->")) else f"{place}: {detail}"


def _timeline(findings: list[Row], simulated_ns: int) -> Figure | None:
    colours, others = dict(CAUSE_COLOURS), cycle(COLOURS)
    kinds = [row["kind"] for row in findings]
    traces = []
    for index, row in enumerate(findings):
        colour = colours.get(row["kind"]) or colours.setdefault(row["kind"], next(others))
        # plotly.js reads tags in the text that it shows.
        lines = [escape(line, False) for line in wrap(_sentence(row), _HOVER_COLUMNS)]
        traces.append(
            {
                "name": escape(str(row["kind"]), False),
                "x": [row["time_ns"] / 1e6, (row.get("until_ns") or row["time_ns"]) / 1e6],
                "y": [escape(str(row["place"]), False)] * 2,
                "mode": "lines+markers",
                "line": {"color": colour, "width": 9},
                "marker": {"color": colour, "size": 9},
                "hovertext": "<br>".join(lines),
                "hoverinfo": "text",
                "legendgroup": kinds.index(row["kind"]),
                "showlegend": kinds.index(row["kind"]) == index,
            }
        )
    end_ms = max([simulated_ns / 1e6, *(trace["x"][1] for trace in traces)])  # type: ignore[index]
    return figure(
        traces,
        titled(TIME_TITLE, range=[-0.01 * end_ms, 1.01 * end_ms]),
        {"type": "category", "autorange": "reversed"},
        height=110 + 28 * len({row["place"] for row in findings}),
        hovermode="closest",
    )
