"""Puts the summary and the figures into one page that needs no network."""

from html import escape
from importlib.metadata import distribution
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from p4fabric.topology import Topology
from p4fabric.units import format_time
from p4fabric_lab.console import printable
from p4fabric_lab.report.charts import loss_chart, queue_chart, slowdown_chart
from p4fabric_lab.report.topology_map import Mark, topology_map
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.sections import describe
from p4fabric_lab.results.summary import Summary

_MAX_ROWS = 40
_MAX_MARKS = 5000


def render_report(summary: Summary, topology: Topology, database: Database) -> str:
    has_queues = "queues" in database.names
    loss_table = "true_losses" if summary.score is None else "losses"
    figures = {
        "topology": topology_map(topology, _injected(summary), _found(database)),
        "losses": loss_chart(database, loss_table, summary.simulated_ns),
        "slowdown": slowdown_chart(database),
        "queues": queue_chart(database, summary.simulated_ns) if has_queues else None,
    }
    environment = Environment(
        loader=PackageLoader(__package__, ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"printable": printable, "time": format_time}
    plotly = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    return environment.get_template("page.html.jinja").render(
        title=Path(summary.scenario).stem,
        summary=summary,
        sections=describe(summary, _MAX_ROWS),
        figures={name: figure for name, figure in figures.items() if figure},
        loss_table=loss_table,
        has_queues=has_queues,
        plotly=Path(str(plotly)).read_text("utf-8"),
    )


def _injected(summary: Summary) -> list[Mark]:
    return [
        Mark(place, f"{fault.kind} {fault.detail}")
        for fault in summary.faults
        for place in fault.places
    ]


def _found(database: Database) -> list[Mark]:
    rows = database.rows(f"""
        SELECT place, kind, coalesce(arg_min(detail, time_ns), '') AS detail FROM findings
        WHERE kind NOT IN ('link_up', 'switch_up') GROUP BY ALL ORDER BY ALL LIMIT {_MAX_MARKS}""")
    # plotly.js reads tags in the text that it shows.
    return [Mark(row["place"], escape(f"{row['kind']}, {row['detail']}", False)) for row in rows]
