"""A chart of the queues that SIMON found deepest."""

from p4fabric_lab.report.charts import TIME_TITLE, bytes_axis, line_chart, titled
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.parts import Chart
from p4fabric_lab.results.queue_errors import COMPARED

_QUEUES = 3
_POINTS = 300


def estimates_chart(database: Database, span_ns: int) -> Chart:
    """Beside their true depths, if those were recorded."""
    has_truth = "queues" in database.names
    columns = {"": "bytes", ", true": "true_bytes"} if has_truth else {"": "bytes"}
    lines = " UNION ALL ".join(
        f"""SELECT peak, node || '->' || peer || '{suffix}' AS name,
                   avg(time_ns + until_ns) / 2e6 AS x, avg({column}) AS y
            FROM shown GROUP BY peak, name, time_ns // {span_ns // _POINTS + 1}"""
        for suffix, column in columns.items()
    )
    rows = database.rows(f"""
        WITH deepest AS (
            SELECT node, peer, max(bytes) AS peak FROM queue_estimates GROUP BY ALL
            HAVING peak > 0 ORDER BY peak DESC, node, peer LIMIT {_QUEUES}),
        shown AS (
            FROM {COMPARED if has_truth else "queue_estimates"} JOIN deepest USING (node, peer))
        {lines} ORDER BY peak DESC, name, x""")
    figure = line_chart(rows, titled(TIME_TITLE), bytes_axis("mean depth"))
    return Chart(figure, "The queues that SIMON found deepest.")
