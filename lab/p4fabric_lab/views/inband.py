"""What INT's reports tell: paths, the slowest hops, drops, and queues through their bursts."""

from p4fabric.units import format_size, format_time
from p4fabric_lab.console import Grid
from p4fabric_lab.report.charts import COLOURS, bytes_axis, line_chart, titled
from p4fabric_lab.results.database import Row
from p4fabric_lab.results.parts import Chart, Line, Part, Query, Section, Tile, counted
from p4fabric_lab.views import PAGE_ROWS, Scene

ORDER = 55
TABLES = ("int_paths", "int_hops", "int_queues", "int_drops", "int_bursts")

_FLOW = "src_ip, dst_ip, proto, src_port, dst_port"
_CHART_POINTS = 500
_LISTED_HOPS = 8

_COUNTS = f"""
    SELECT (SELECT count(*) FROM (SELECT DISTINCT {_FLOW} FROM int_paths)) AS flows,
           count(DISTINCT path) AS paths,
           count(*) FILTER (hops_exceeded OR mtu_exceeded) AS partial_paths,
           (SELECT count(*) FROM int_bursts) AS bursts
    FROM int_paths"""

_MOVED = f"""
    SELECT {_FLOW}, list(path ORDER BY time_ns) AS paths, list_sort(list(time_ns))[2] AS time_ns,
           count(*) OVER () AS flows
    FROM (SELECT {_FLOW}, path, min(time_ns) AS time_ns FROM int_paths
          WHERE NOT (hops_exceeded OR mtu_exceeded) GROUP BY ALL)
    GROUP BY {_FLOW} HAVING count(*) > 1 ORDER BY time_ns, {_FLOW} LIMIT {_LISTED_HOPS}"""

_HOPS = f"""
    SELECT switch || coalesce('->' || downstream, '') AS hop, count(*) AS samples,
           min(latency_ns) AS least_latency_ns, max(latency_ns) AS most_latency_ns,
           max(queue_bytes) AS queue_bytes, max(queue_packets) AS queue_packets
    FROM (FROM int_hops UNION ALL BY NAME FROM int_queues) WHERE latency_ns IS NOT NULL
    GROUP BY hop HAVING most_latency_ns > 0
    ORDER BY most_latency_ns DESC, hop LIMIT {_LISTED_HOPS}"""

_DROPS = f"""
    SELECT switch, reason, min(time_ns) AS time_ns, count(DISTINCT ({_FLOW})) AS flows,
           arg_min(path, (time_ns, path)) AS path
    FROM int_drops GROUP BY ALL ORDER BY time_ns, switch, reason LIMIT {PAGE_ROWS}"""


def view(scene: Scene) -> Section:
    counts = scene.database.row(_COUNTS)
    moved, hops, drops = map(scene.database.rows, (_MOVED, _HOPS, _DROPS))
    parts: list[Part] = [
        Tile(f"{counts['bursts']:,}", "bursts"),
        Line(
            f"Reports show {counted(counts['flows'], 'flow')} on "
            f"{counted(counts['paths'], 'path')}, and {counted(counts['bursts'], 'burst')}."
        ),
    ]
    if partial := counts["partial_paths"]:
        text = f"`max_hops` or `mtu` left hops out of {counted(partial, 'reported path')}."
        parts.append(Line(text, "warning"))
    if hops:
        parts += Line("The slowest hops, among the packets that were reported:"), _hop_grid(hops)
    if moved:
        parts += (
            Line(f"{counted(moved[0]['flows'], 'flow')} changed path:"),
            _moved_grid(scene, moved),
        )
    if drops:
        parts += Line("Switches dropped watched packets:"), _drop_grid(scene, drops)
    parts += _queue_chart(scene), Query("Every hop that was reported", "SELECT * FROM int_hops")
    data = {**counts, "slowest_hops": hops, "moved_flows": moved, "drops": drops}
    return Section("In-band telemetry", parts, {"int": data})


def _hop_grid(hops: list[Row]) -> Grid:
    def queue(hop: Row) -> str:
        if hop["queue_bytes"] is not None:
            return format_size(hop["queue_bytes"])
        return "-" if hop["queue_packets"] is None else counted(hop["queue_packets"], "packet")

    headers = ("hop", "samples", "least latency", "most latency", "longest queue")
    rows = [
        (
            *(hop["hop"], f"{hop['samples']:,}"),
            *(format_time(hop["least_latency_ns"]), format_time(hop["most_latency_ns"])),
            queue(hop),
        )
        for hop in hops
    ]
    return Grid(headers, rows, headers[1:])


def _moved_grid(scene: Scene, flows: list[Row]) -> Grid:
    rows = [
        (
            scene.when(flow["time_ns"]),
            f"{flow['src_ip']}:{flow['src_port']}",
            f"{flow['dst_ip']}:{flow['dst_port']}",
            *flow["paths"][:2],
        )
        for flow in flows
    ]
    return Grid(("time", "source", "destination", "from", "to"), rows, ("time",))


def _drop_grid(scene: Scene, drops: list[Row]) -> Grid:
    rows = [
        (
            scene.when(row["time_ns"]),
            row["switch"],
            row["reason"],
            f"{row['flows']:,}",
            row["path"],
        )
        for row in drops
    ]
    return Grid(("since", "switch", "reason", "flows", "first path"), rows, ("since", "flows"))


def _queue_chart(scene: Scene) -> Chart:
    rows = scene.database.rows(f"""
        WITH samples AS (
            SELECT switch || '->' || downstream AS name, time_ns, queue_bytes,
                   coalesce(queue_bytes, queue_packets) AS depth FROM int_queues),
        deepest AS (SELECT name, max(depth) AS peak FROM samples GROUP BY name
                    ORDER BY peak DESC, name LIMIT {len(COLOURS)})
        SELECT name, min(time_ns) / 1e6 AS x, max(depth) AS y, count(queue_bytes) > 0 AS in_bytes
        FROM samples JOIN deepest USING (name)
        GROUP BY name, peak, time_ns // {scene.span_ns // _CHART_POINTS + 1},
                 depth * 4 > peak
        ORDER BY peak DESC, name, x""")
    axis = bytes_axis("queue") if rows and rows[0]["in_bytes"] else titled("queue (packets)")
    return Chart(
        line_chart(rows, titled("time (ms)"), axis, "lines+markers", "hv"),
        "The queues with the highest bursts, as the switches reported them.",
    )
