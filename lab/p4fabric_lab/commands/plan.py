"""`p4fabric plan`: Sundial's plan for a topology, as a tree in text, as JSON, or as a page."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from p4fabric.planner import plan_clocks
from p4fabric.planner.plan import Plan
from p4fabric.topology import Topology
from p4fabric_lab.cli.common import ReportFormat
from p4fabric_lab.console import Grid, print_grid, print_line
from p4fabric_lab.errors import BadInputError, suggest
from p4fabric_lab.inputs.document import parse_document
from p4fabric_lab.inputs.hpcc_config import is_hpcc_config
from p4fabric_lab.inputs.place import Place, read_text
from p4fabric_lab.inputs.topologies import DOCUMENT_SUFFIXES, load_topology
from p4fabric_lab.limits import MAX_PLANNED_SWITCHES
from p4fabric_lab.results.parts import Line, counted

_NAMES_LISTED = 6
_MAX_INDENT = 30


def show_plan(source: str, root: str | None, out: Path | None, output_format: ReportFormat) -> None:
    if out:
        from p4fabric_lab.results.folder import check_file_destination

        check_file_destination(out, "--out")
    topology = _load(Path(source))
    if root is not None and root not in topology.switches:
        raise BadInputError(f"--root: unknown switch {root!r}; {suggest(root, topology.switches)}")
    plan = plan_clocks(topology, root=root)
    if out:
        from p4fabric_lab.report.plan_page import plan_page
        from p4fabric_lab.results.folder import write_file

        page = plan_page(source, plan, topology, _summary(plan, topology))
        write_file(out, page)
        print_line(f"Drawing: {out}", stderr=True)
    if output_format == ReportFormat.json:
        print(json.dumps(_document(plan)))
        return
    headers = "primary tree", "depth", "backup parent", "backup depth", "hosts"
    print_grid(Grid(headers, list(_tree_rows(plan, topology)), ("depth", "backup depth")))
    print()
    print("\n".join(line.text for line in _summary(plan, topology)))


def _load(path: Path) -> Topology:
    is_ready = not path.suffix and not os.path.exists(path)  # noqa: PTH110  (it never raises)
    text = "" if is_ready else read_text(path, Place.of(""))
    if is_ready or is_hpcc_config(text, path):
        from p4fabric_lab.inputs.scenario import load_scenario

        return load_scenario(str(path)).experiment.topology
    value: object = path.name
    place = Place.of("")
    if path.suffix.lower() in DOCUMENT_SUFFIXES:
        document = parse_document(text, path)
        value, place = document.value, document.place
        if not isinstance(value, dict):
            raise place.error("expected a topology, or a scenario that has one")
        if "topology" in value:
            value, place = value["topology"], place.at("topology")
    return load_topology(value, path.parent, place, [], MAX_PLANNED_SWITCHES)[0]


def _document(plan: Plan) -> dict[str, object]:
    nodes = {
        name: {
            "parent": node.parent,
            "backup_parent": node.backup_parent,
            "depth": node.depth,
            "backup_depth": node.backup_depth,
        }
        for name, node in plan.nodes.items()
    }
    roots = {"root": plan.root, "backup_root": plan.backup_root}
    return {**roots, "nodes": nodes, "unprotected": plan.unprotected}


def _tree_rows(plan: Plan, topology: Topology) -> Iterator[tuple[str, ...]]:
    children: dict[str | None, list[str]] = {}
    for name, node in plan.nodes.items():
        children.setdefault(node.parent, []).append(name)
    pending = [(plan.root, "", "")]
    while pending:
        name, branch, indent = pending.pop()
        node, below = plan.nodes[name], children.get(name, [])
        yield (
            branch[-_MAX_INDENT:] + name,
            str(node.depth),
            node.backup_parent or "-",
            "-" if node.backup_depth is None else str(node.backup_depth),
            _listed([child for child in below if child in topology.host_by_name]),
        )
        switches = [child for child in below if child not in topology.host_by_name]
        for index, child in enumerate(reversed(switches)):
            fork, stem = ("|- ", "|  ") if index else ("`- ", "   ")
            pending.append((child, indent + fork, (indent + stem)[-_MAX_INDENT:]))


def _summary(plan: Plan, topology: Topology) -> list[Line]:
    depth = max(node.depth or 0 for node in plan.nodes.values())
    backup_depth = max(node.backup_depth or 0 for node in plan.nodes.values())
    backup = f"the backup root {plan.backup_root}"
    if plan.backup_root is None:
        backup = "none can stand in for it, as no neighbour hears it by a second way"
    recovery = f", and at most {backup_depth} after a failure" if backup_depth else ""
    protected = sum(switch not in plan.unprotected for switch in topology.switches)
    lines = [
        Line(f"The root is {plan.root}, and {backup}."),
        Line(f"The depth is {depth}{recovery}."),
        Line(
            f"Safe from any other single failure: {protected:,} of "
            f"{counted(len(topology.switches), 'switch')}.",
            "good" if protected == len(topology.switches) else "plain",
        ),
    ]
    by_reason: dict[str, list[str]] = {}
    for name, reason in plan.unprotected.items():
        by_reason.setdefault(reason, []).append(name)
    for reason, names in by_reason.items():
        is_host = names[0] in topology.host_by_name
        text = _listed(names) if is_host else ", ".join(names)
        lines.append(Line(f"Unprotected, as {reason}: {text}", "plain" if is_host else "warning"))
    return lines


def _listed(names: list[str]) -> str:
    if len(names) <= _NAMES_LISTED:
        return ", ".join(names)
    return f"{names[0]}, ..., {names[-1]} ({len(names):,})"
