"""Draws Sundial's plan over the topology."""

from collections.abc import Sequence
from html import escape

from p4fabric.planner.plan import Plan
from p4fabric.topology import Topology
from p4fabric_lab.report.layout import render_page
from p4fabric_lab.report.topology_map import Mark, Overlay, topology_map
from p4fabric_lab.results.parts import Chart, Line, Section

_MAX_LINES = 50
_CAPTION = "Hover over a link for its direction and the depth that it gives; drag to zoom."


def plan_page(source: str, plan: Plan, topology: Topology, summary: Sequence[Line]) -> bytes:
    switches = {name: plan.nodes[name] for name in topology.switches}
    primary = [
        Mark(f"{node.parent}->{name}", f"depth {node.depth}")
        for name, node in plan.nodes.items()
        if node.parent
    ]
    backup = [
        Mark(f"{node.backup_parent}->{name}", f"depth at most {node.backup_depth}")
        for name, node in switches.items()
        if node.backup_parent
    ]
    exposed = [Mark(n, escape(why)) for n, why in plan.unprotected.items() if n in switches]
    backup_root = [Mark(plan.backup_root, "a child of the root")] if plan.backup_root else []
    nodes = (
        Overlay("unprotected", exposed, "#c2261d", 3),
        Overlay("root", [Mark(plan.root, "depth 0")], "#56b4e9", 6),
        Overlay("backup root", backup_root, "#f5b942", 6),
    )
    sections = [
        Section(title, [Chart(topology_map(topology, (links, *nodes)), _CAPTION)])
        for title, links in (
            ("Primary tree", Overlay("from the parent", primary, "#0072b2", 2.5)),
            ("Backup graph", Overlay("from the backup parent", backup, "#d55e00", 2.5)),
        )
    ]
    lead = list(summary[:_MAX_LINES])
    if len(summary) > _MAX_LINES:
        lead.append(Line("`--format json` lists all that are unprotected."))
    return render_page("Sundial's plan", source, lead, sections)
