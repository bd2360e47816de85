"""Charts that compare runs, with a line for each name."""

from collections.abc import Mapping

from p4fabric_lab.report.charts import bytes_axis, line_chart, titled
from p4fabric_lab.results.database import Database, Row
from p4fabric_lab.results.parts import Figure


def queue_distribution(database: Database, where: str = "true") -> list[Row]:
    """The share `y` of samples that are at most `x` bytes, with `x` to two digits."""
    return database.rows(f"""
        WITH lengths AS (SELECT bytes, count(*) AS samples FROM queues WHERE {where} GROUP BY bytes)
        SELECT max(bytes) AS x, sum(sum(samples)) OVER (ORDER BY x) / sum(sum(samples)) OVER () AS y
        FROM lengths GROUP BY ceil(ln(bytes + 1) * 25) ORDER BY x""")


def named(series: Mapping[str, list[Row]], y: str = "y") -> list[Row]:
    return [
        {"name": name, "x": row["x"], "y": row[y]} for name, rows in series.items() for row in rows
    ]


def slowdown_comparison(by_size: Mapping[str, list[Row]], percentile: int) -> Figure | None:
    """Each run's rows are those of `slowdown_by_size`."""
    return line_chart(
        named(by_size, f"p{percentile}"),
        bytes_axis("flow size", type="log"),
        titled(f"slowdown, p{percentile}", type="log", rangemode="normal"),
        "lines+markers",
    )


def queue_comparison(distributions: Mapping[str, list[Row]]) -> Figure | None:
    """A logarithmic axis has no 0, so empty queues are drawn at 100 B, or at the least other."""
    rows = named(distributions)
    least_bytes = min([100, *(row["x"] for row in rows if row["x"])])
    return line_chart(
        [row | {"x": row["x"] or least_bytes} for row in rows],
        bytes_axis("queue", type="log"),
        titled("share of samples", rangemode="normal", tickformat=".4~%"),
        shape="hv",
        hovermode="closest",
    )
