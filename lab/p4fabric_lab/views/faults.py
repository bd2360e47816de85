"""The faults that were injected, and a map of them beside those that were found."""

from dataclasses import asdict, dataclass
from html import escape

from p4fabric.loss.deployment import Deployment
from p4fabric.units import format_rate, format_time
from p4fabric_lab.console import Grid
from p4fabric_lab.faults import (
    Blackhole,
    BrokenClock,
    ControllerDown,
    CorruptSync,
    DegradedLink,
    DomainDown,
    Fault,
    FlippedBit,
    LinkDown,
    LinkFault,
    Loop,
    RandomDrop,
    RootDown,
    SwitchDown,
)
from p4fabric_lab.report.topology_map import Mark, Overlay, topology_map
from p4fabric_lab.results.database import Database
from p4fabric_lab.results.parts import Chart, Line, Part, Section
from p4fabric_lab.views import PAGE_ROWS, Run

ORDER = 20

_MAX_MARKS = 5000
_CAPTION = (
    "Amber marks an injected fault, and red a finding of the controller. "
    "Hover for details; drag to zoom."
)


@dataclass(frozen=True)
class InjectedFault:
    kind: str
    places: list[str]
    detail: str
    at_ns: int
    until_ns: int | None


def view(run: Run) -> Section:
    deployment = run.experiment.deployment
    faults = [_describe(fault, deployment) for fault in run.experiment.faults]
    injected = [Mark(place, f"{f.kind} {f.detail}") for f in faults for place in f.places]
    overlays = (
        Overlay("injected", injected, "#f5b942", 9),
        Overlay("found", _found(run.database), "#c2261d", 2.5),
    )
    figure = topology_map(run.experiment.topology, overlays)
    parts: list[Part] = [Chart(figure, _CAPTION)]
    rows = [
        (
            format_time(fault.at_ns),
            "the end" if fault.until_ns is None else format_time(fault.until_ns),
            fault.kind,
            ", ".join(fault.places[:2])
            + (f" and {len(fault.places) - 2:,} more" if len(fault.places) > 2 else ""),
            fault.detail,
        )
        for fault in faults[:PAGE_ROWS]
    ]
    if rows:
        parts.append(Grid(("from", "until", "kind", "place", "detail"), rows))
    if len(faults) > len(rows):
        parts.append(Line(f"summary.json lists all {len(faults):,}."))
    title = "Injected faults" if faults else "Topology"
    return Section(title, parts, {"faults": [asdict(fault) for fault in faults]})


def _describe(fault: Fault, deployment: Deployment) -> InjectedFault:
    places = []
    match fault:
        case RandomDrop():
            kind, detail = "random_drop", f"{fault.rate * 100:g}% of packets"
        case LinkDown():
            kind, detail = "link_down", ""
        case DegradedLink():
            kind, detail = "degraded_link", f"at {format_rate(fault.rate_bps)}"
        case CorruptSync():
            kind, detail = "corrupt_sync", f"{fault.rate * 100:g}% of clock messages"
        case BrokenClock():
            kind, places = "broken_clock", [fault.node]
            detail = f"jumps {format_time(fault.jump_ns)} and drifts {fault.drift_ppm:g} ppm"
        case ControllerDown():
            kind, detail = "controller_down", ""
        case DomainDown():
            kind, detail, places = "domain_down", fault.domain, [*fault.nodes]
        case RootDown():
            kind, detail = "root_down", ""
        case SwitchDown():
            kind, detail = "switch_down", ""
        case Blackhole():
            kind, detail = "blackhole", f"packets to {fault.dst.name} ({fault.dst.ip})"
        case Loop():
            kind, detail = "loop", f"packets to {fault.dst.name} ({fault.dst.ip})"
        case FlippedBit():
            was = fault.acl[fault.index]
            now = was.flipped(fault.field, fault.bit)
            kind, detail = "flipped_bit", f"rule {fault.index + 1}, {was}, becomes {now}"
    if isinstance(fault, LinkFault | Loop):
        places = [deployment.place(port) for port in fault.ports]
    elif isinstance(fault, SwitchDown | Blackhole | FlippedBit):
        places = [fault.switch]
    return InjectedFault(kind, places, detail, fault.at_ns, fault.until_ns)


def _found(database: Database) -> list[Mark]:
    rows = database.rows(f"""
        SELECT place, kind, coalesce(arg_min(detail, time_ns), '') AS detail FROM findings
        WHERE kind NOT IN ('link_up', 'switch_up') GROUP BY ALL ORDER BY ALL LIMIT {_MAX_MARKS}""")
    # plotly.js reads tags in the text that it shows.
    return [Mark(row["place"], escape(f"{row['kind']}, {row['detail']}", False)) for row in rows]
