"""The dashboard's cards: the report's own views, over the latest rows of the store."""

import time
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import duckdb

from p4fabric.topology import Host, Topology
from p4fabric_lab.errors import BadInputError, suggest
from p4fabric_lab.monitoring.health import Health
from p4fabric_lab.monitoring.summary import health_tiles, problem_lines, trouble_sections
from p4fabric_lab.report.charts import TIME_TITLE
from p4fabric_lab.report.layout import arrange, render
from p4fabric_lab.results.database import sql_problem
from p4fabric_lab.results.fragments import UNREADABLE
from p4fabric_lab.results.parts import Chart, Figure, Line, Part, Section
from p4fabric_lab.store.window import recent
from p4fabric_lab.views import TERMINAL_ROWS, Scene, views_of

_CARDS_BEFORE_ALERTS = 1  # the map, which then keeps its place


@dataclass(frozen=True)
class Choice:
    """`src` and `dst` are what the reader typed for the ends of a flow."""

    window_ns: int
    src: str
    dst: str


def render_board(folder: Path, topology: Topology, health: Health, choice: Choice) -> str:
    lead: list[Part] = [*problem_lines(health), *health_tiles(health)]
    hosts = {key: host for host in topology.hosts for key in (host.name, str(host.ip))}
    for name in {choice.src, choice.dst} - {"", *hosts}:
        advice = suggest(name, topology.host_by_name)
        lead.append(Line(f"There is no host {name}; {advice}", "warning"))
    try:
        ends = hosts.get(choice.src), hosts.get(choice.dst)
        sections = _views(folder, topology, health, choice.window_ns, *ends)
    except BadInputError as error:
        sections = []
        lead.append(Line(str(error)))
    except (duckdb.Error, *UNREADABLE) as error:
        sections = []
        lead.append(_cannot_show(error))
    sections[_CARDS_BEFORE_ALERTS:_CARDS_BEFORE_ALERTS] = trouble_sections(health, TERMINAL_ROWS)
    return render(
        "monitoring/web/pages/board.html.jinja", folder=str(folder), **arrange(lead, sections)
    )


def _cannot_show(error: Exception) -> Line:
    return Line(f"This cannot be shown; a shorter time may help. {sql_problem(error)}", "warning")


def _views(
    folder: Path,
    topology: Topology,
    health: Health,
    window_ns: int,
    src: Host | None,
    dst: Host | None,
) -> list[Section]:
    origin_ns = time.time_ns() - window_ns
    down = [
        *("->".join(ends) for ends in health.down_links),
        *(switch.name for switch in health.switches if switch.state == "unreachable"),
    ]
    sections = []
    with recent(folder, origin_ns, origin_ns=origin_ns) as database:
        scene = Scene(
            database=database,
            topology=topology,
            span_ns=window_ns,
            origin_unix_ns=origin_ns,
            src=src,
            dst=dst,
            down=down,
        )
        for name, module in views_of(scene).items():
            try:
                section = module.view(scene)
            except duckdb.Error as error:
                section = Section(name, [_cannot_show(error)])
            if section:
                parts = [_on_the_clock(part, origin_ns, window_ns) for part in section.parts]
                sections.append(replace(section, parts=parts))
    return sections


def _on_the_clock(part: Part, origin_ns: int, window_ns: int) -> Part:
    """Turns a chart's milliseconds into the time of day, over the whole window."""

    def clock(time_ms: float | None) -> str | None:
        if time_ms is None:
            return None
        moment = datetime.fromtimestamp(origin_ns / 1e9 + time_ms / 1e3, UTC)
        return f"{moment:%Y-%m-%d %H:%M:%S.%f}"[:-3]

    if not (isinstance(part, Chart) and part.figure):
        return part
    layout: Figure = part.figure["layout"]
    if layout["xaxis"].get("title", {}).get("text") != TIME_TITLE:
        return part
    axis = layout["xaxis"] | {
        "title": None,
        "type": "date",
        "range": [clock(0), clock(window_ns / 1e6)],
        "tickformat": "%H:%M:%S" if window_ns < 900 * 10**9 else "%H:%M",
        "hoverformat": "%H:%M:%S",
    }
    data = [trace | {"x": list(map(clock, trace["x"]))} for trace in part.figure["data"]]
    return replace(part, figure={"data": data, "layout": layout | {"xaxis": axis}})
