"""How many flows finished, and how quickly."""

from p4fabric.units import format_time
from p4fabric_lab.console import Grid
from p4fabric_lab.report.charts import slowdown_chart
from p4fabric_lab.results.parts import Chart, Line, Part, Query, Section, Tile, Tone, counted
from p4fabric_lab.views import Run

ORDER = 60

_CAPTION = "Slowdown of finished flows: completion time over that of the flow alone in the network."


_COMPLETION = """
    WITH classes(least_bytes, sizes) AS (VALUES
        (0, 'under 10 KB'), (10000, '10 to 100 KB'), (100000, '100 KB to 1 MB'),
        (1000000, '1 MB and over'))
    SELECT sizes, count(fct_ns) AS finished, count(*) - count(fct_ns) AS unfinished,
           round(median(fct_ns))::BIGINT AS median_fct_ns,
           quantile_cont(fct_ns / ideal_fct_ns, 0.5) AS slowdown_p50,
           quantile_cont(fct_ns / ideal_fct_ns, 0.95) AS slowdown_p95,
           quantile_cont(fct_ns / ideal_fct_ns, 0.99) AS slowdown_p99
    FROM flows ASOF JOIN classes ON size_bytes >= least_bytes WHERE kind NOT IN ('udp', 'syn')
    GROUP BY least_bytes, sizes ORDER BY least_bytes"""


def view(run: Run) -> Section:
    completion = run.database.rows(_COMPLETION)
    counts = run.counts
    if not counts["flows"]:
        return Section("Flows", [], {"completion": completion})
    kinds = {
        "finished": counts["finished_flows"],
        "unfinished": counts["unfinished_flows"],
        "constant-rate UDP": counts["udp_flows"],
    }
    kinds["lone SYNs"] = counts["flows"] - sum(kinds.values())
    listed = ", ".join(f"{flows:,} {kind}" for kind, flows in kinds.items() if flows)
    tone: Tone = "warning" if counts["unfinished_flows"] else "plain"
    parts: list[Part] = [
        Line(
            f"{counted(counts['flows'], 'flow')}: {listed}. Hosts sent "
            f"{counted(counts['sent_packets'], 'data packet')} and "
            f"{counts['delivered_packets']:,} were delivered.",
            tone,
        )
    ]
    rows = [
        (
            row["sizes"],
            f"{row['finished']:,}",
            f"{row['unfinished']:,}",
            format_time(row["median_fct_ns"]) if row["finished"] else "-",
            *(f"{row[f'slowdown_p{p}']:.2f}" if row["finished"] else "-" for p in (50, 95, 99)),
        )
        for row in completion
    ]
    if rows:
        headers = ("size", "finished", "unfinished", "median time", "slowdown p50", "p95", "p99")
        parts.append(Grid(headers, rows, headers[1:]))
    if counts["unfinished_flows"]:
        sql = "SELECT * FROM flows WHERE fct_ns IS NULL AND ideal_fct_ns IS NOT NULL"
        parts.append(Query("Unfinished flows, which the times leave out", sql))
    if finite := counts["finished_flows"] + counts["unfinished_flows"]:
        finished = f"{counts['finished_flows']:,} of {finite:,}"
        parts.append(Tile(finished, "flows finished", tone))
    parts.append(Chart(slowdown_chart(run.database), _CAPTION))
    return Section("Flows", parts, {"completion": completion})
