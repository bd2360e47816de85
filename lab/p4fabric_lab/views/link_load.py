"""The busiest links, over time."""

from p4fabric_lab.report.charts import COLOURS, TIME_TITLE, line_chart, titled
from p4fabric_lab.results.parts import Chart, Section
from p4fabric_lab.views import Scene

ORDER = 32
TABLES = ("link_load",)

_POINTS = 150


def view(scene: Scene) -> Section:
    rows = scene.database.rows(f"""
        WITH busiest AS (
            SELECT node, peer, sum(bytes) AS total FROM link_load GROUP BY ALL
            ORDER BY total DESC, node, peer LIMIT {len(COLOURS)}),
        periods AS (
            SELECT node || '->' || peer AS name, total, min(time_ns) AS from_ns,
                   max(until_ns) AS to_ns, sum(bytes) * 8e9 / sum(until_ns - time_ns) AS y
            FROM link_load JOIN busiest USING (node, peer) WHERE until_ns > time_ns
            GROUP BY name, total, until_ns // {scene.span_ns // _POINTS + 1})
        SELECT name, unnest([from_ns, to_ns]) / 1e6 AS x, y FROM periods
        ORDER BY total DESC, name, from_ns, x""")
    rate = titled("sent", exponentformat="SI", ticksuffix="bps")
    figure = line_chart(rows, titled(TIME_TITLE), rate)
    caption = "The links that carried most, as means between readings of their counters."
    return Section("Busiest links", [Chart(figure, caption)], page_only=True)
