"""The report's charts. Each aggregates in SQL, so its size does not grow with the run's."""

from html import escape
from itertools import cycle, groupby

from p4fabric_lab.results.database import Database, Row
from p4fabric_lab.results.parts import Figure

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#d55e00", "#009e73", "#cc79a7", "#56b4e9")
# On the dashboard, an x axis with this title becomes the time of day.
TIME_TITLE = "time (ms)"
_DASHES = ("solid", "dash", "dot", "dashdot")
_SIZE_BINS = 20
_LEAST_FLOWS_IN_BIN = 10
_QUEUE_POINTS = 500
_LOSS_BINS = 80


def figure(traces: list[Figure], xaxis: Figure, yaxis: Figure, **layout: object) -> Figure | None:
    if not traces:
        return None
    axis = {
        "gridcolor": "#e9edf2",
        "zeroline": False,
        "automargin": True,
        "minorloglabels": "complete",
    }
    return {
        "data": traces,
        "layout": {
            "height": 340,
            "margin": {"l": 60, "r": 10, "t": 30, "b": 45},
            "xaxis": axis | xaxis,
            "yaxis": axis | {"rangemode": "tozero"} | yaxis,
            "showlegend": True,
            "legend": {"orientation": "h", "y": 1.02, "yanchor": "bottom", "traceorder": "normal"},
            "hovermode": "x unified",
            **layout,
        },
    }


def titled(text: str, **axis: object) -> Figure:
    return {"title": {"text": text}, **axis}


def bytes_axis(text: str, **axis: object) -> Figure:
    return titled(text, exponentformat="SI", ticksuffix="B", **axis)


def _series(rows: list[Row]) -> list[tuple[Figure, str]]:
    """A trace and its colour for each run of rows with the same `name`."""
    series = []
    for (name, group), colour in zip(groupby(rows, lambda row: row["name"]), cycle(COLOURS)):
        points = list(group)
        # plotly.js reads tags in the text that it shows.
        trace = {
            "name": escape(name, False),
            "x": [p["x"] for p in points],
            "y": [p["y"] for p in points],
        }
        series.append((trace, colour))
    return series


def line_chart(
    rows: list[Row],
    xaxis: Figure,
    yaxis: Figure,
    mode: str = "lines",
    shape: str = "linear",
    **layout: object,
) -> Figure | None:
    """A line through `x` and `y` for each run of rows with the same `name`, or a lone row's dot."""
    line = {"width": 1.6, "shape": shape}
    dashes = (dash for dash in cycle(_DASHES) for _ in COLOURS)
    traces = [
        trace
        | {"mode": mode if len(trace["x"]) > 1 else "markers"}
        | {"line": line | {"color": colour, "dash": next(dashes)}}
        for trace, colour in _series(rows)
    ]
    return figure(traces, xaxis, yaxis, **layout)


def bar_chart(rows: list[Row], xaxis: Figure, yaxis: Figure, **layout: object) -> Figure | None:
    """Bars of height `y` at `x`, in a colour for each run of rows with the same `name`."""
    traces = [trace | {"type": "bar", "marker": {"color": c}} for trace, c in _series(rows)]
    return figure(traces, xaxis, yaxis, **layout)


def slowdown_by_size(database: Database, where: str = "true") -> list[Row]:
    """Percentiles at sizes `x`. Bins hold equal numbers of flows, as in the HPCC paper."""
    chosen = f"FROM flows WHERE fct_ns IS NOT NULL AND ({where})"
    finished = database.row(f"SELECT count(*) AS flows {chosen}")["flows"]
    bins = min(_SIZE_BINS, max(1, finished // _LEAST_FLOWS_IN_BIN))
    return database.rows(f"""
        WITH ranked AS (
            SELECT size_bytes, round(fct_ns / ideal_fct_ns, 3) AS slowdown,
                   floor(cume_dist() OVER (ORDER BY size_bytes) * {bins} - 1e-9) AS bin
            {chosen})
        SELECT median(size_bytes) AS x, median(slowdown) AS p50,
               quantile_cont(slowdown, 0.95) AS p95, quantile_cont(slowdown, 0.99) AS p99
        FROM ranked GROUP BY bin ORDER BY x""")


def slowdown_chart(database: Database) -> Figure | None:
    bins = slowdown_by_size(database)
    names = {"p50": "median", "p95": "95th percentile", "p99": "99th percentile"}
    return line_chart(
        [{"name": names[key], "x": row["x"], "y": row[key]} for key in names for row in bins],
        bytes_axis("flow size", type="log"),
        titled("completion time / ideal"),
        "lines+markers",
    )


def queue_chart(database: Database, simulated_ns: int) -> Figure | None:
    """The ports with the highest peaks. Each point is the greatest sample of its interval."""
    rows = database.rows(f"""
        WITH deepest AS (
            SELECT node, peer, max(bytes) AS peak FROM queues GROUP BY ALL HAVING peak > 0
            ORDER BY peak DESC, node, peer LIMIT {len(COLOURS)})
        SELECT node || '->' || peer AS name, min(time_ns) / 1e6 AS x, max(bytes) AS y
        FROM queues JOIN deepest USING (node, peer)
        GROUP BY name, peak, time_ns // {simulated_ns // _QUEUE_POINTS + 1}
        ORDER BY peak DESC, name, x""")
    return line_chart(rows, titled(TIME_TITLE), bytes_axis("queue"))


def loss_chart(database: Database, table: str, simulated_ns: int) -> Figure | None:
    bin_ns = simulated_ns // _LOSS_BINS + 1
    rows = database.rows(f"""
        WITH worst AS (
            SELECT upstream, downstream, count(*) AS packets FROM {table} GROUP BY ALL
            ORDER BY packets DESC, upstream, downstream LIMIT {len(COLOURS) - 1})
        SELECT if(packets IS NULL, 'other links', upstream || '->' || downstream) AS name,
               (time_ns // {bin_ns} + 0.5) * {bin_ns} / 1e6 AS x, count(*) AS y
        FROM {table} LEFT JOIN worst USING (upstream, downstream)
        GROUP BY name, packets, x ORDER BY packets DESC NULLS LAST, name, x""")
    bar = {"type": "bar", "width": bin_ns / 1e6 * 0.9}
    return figure(
        [trace | bar | {"marker": {"color": colour}} for trace, colour in _series(rows)],
        titled(TIME_TITLE, range=[0, bin_ns * _LOSS_BINS / 1e6], hoverformat=".3f"),
        titled("packets lost"),
        barmode="stack",
        height=280,
    )
