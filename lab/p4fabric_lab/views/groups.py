"""How quickly groups of flows, such as coflows and queries, were completed."""

from p4fabric.units import format_size, format_time
from p4fabric_lab.console import Grid
from p4fabric_lab.results.parts import Line, Part, Query, Section
from p4fabric_lab.views import Run

ORDER = 62

_COMPLETION = """
    SELECT kind, count(completion_ns) AS finished, count(*) - count(completion_ns) AS unfinished,
           avg(flows) AS mean_flows, avg(size_bytes) AS mean_size_bytes,
           round(avg(completion_ns))::BIGINT AS mean_ns,
           quantile_disc(completion_ns, 0.5) AS p50_ns, quantile_disc(completion_ns, 0.99) AS p99_ns
    FROM groups GROUP BY kind ORDER BY kind"""
_TIMES = ("mean_ns", "p50_ns", "p99_ns")
_HEADERS = ("traffic", "finished", "unfinished", "flows", "size", "mean time", "median", "p99")


def view(run: Run) -> Section | None:
    if "groups" not in run.database.names:
        return None
    completion = run.database.rows(_COMPLETION)
    rows = [
        (
            row["kind"],
            f"{row['finished']:,}",
            f"{row['unfinished']:,}",
            f"{row['mean_flows']:.1f}",
            format_size(row["mean_size_bytes"]),
            *(format_time(row[time]) if row["finished"] else "-" for time in _TIMES),
        )
        for row in completion
    ]
    parts: list[Part] = [
        Line("A group takes from the start of its first flow to the end of its last."),
        Grid(_HEADERS, rows, _HEADERS[1:]),
    ]
    if any(row["unfinished"] for row in completion):
        sql = "SELECT * FROM groups WHERE completion_ns IS NULL"
        parts.append(Query("Unfinished groups, which the times leave out", sql))
    return Section("Groups of flows", parts, {"group_completion": completion})
