"""Charts of who gets what, from a run's `throughput`."""

from p4fabric_lab.report.charts import COLOURS, line_chart, titled
from p4fabric_lab.results.database import Database, Row
from p4fabric_lab.results.parts import Figure

_POINTS = 100
_NAMED = 2 * len(COLOURS) - 1
BY_FLOW = "src || '->' || dst || ' #' || flow_id"
BY_SENDER = "src"


def rates(database: Database, sample_ns: int, span_ns: int, owner: str = BY_FLOW) -> list[Row]:
    """Bits a second `y` at times `x`, for each of the largest owners of flows and for the rest.

    An interval that the run's end cuts short is left out.
    """
    step_ns = sample_ns * max(1, span_ns // sample_ns // _POINTS)
    return database.rows(f"""
        WITH owned AS (SELECT {owner} AS owner, flow_id, delivered_bytes FROM flows),
        largest AS (
            SELECT owner, min(flow_id) AS place FROM owned GROUP BY owner
            ORDER BY sum(delivered_bytes) DESC, place LIMIT {_NAMED}),
        named AS (
            SELECT flow_id, if(place IS NULL, 'the rest', owner) AS name, place
            FROM owned LEFT JOIN largest USING (owner)),
        sums AS (
            SELECT name, time_ns // {step_ns} AS step, sum(bytes) AS bytes
            FROM throughput JOIN named USING (flow_id) GROUP BY ALL)
        SELECT name, (step + 0.5) * {step_ns} / 1e6 AS x, coalesce(bytes, 0) * 8e9 / {step_ns} AS y
        FROM (SELECT DISTINCT name, place FROM named)
        CROSS JOIN range({span_ns // step_ns}) steps(step) LEFT JOIN sums USING (name, step)
        ORDER BY place NULLS LAST, step""")


def rate_chart(rows: list[Row]) -> Figure | None:
    axis = titled("goodput", exponentformat="SI", ticksuffix="b/s", hoverformat=".4s")
    return line_chart(rows, titled("time (ms)"), axis)


def share_chart(rows: list[Row]) -> Figure | None:
    axis = titled("share of all goodput", ticksuffix="%", range=[0, 100], hoverformat=".1f")
    chart = line_chart(rows, titled("time (ms)"), axis)
    for trace in chart["data"] if chart else ():
        trace |= {"stackgroup": "all", "groupnorm": "percent"}
    return chart
