"""Sundial's planner: a primary tree, and a backup plan that serves for any single failure."""

from collections.abc import Collection

import numpy as np

from p4fabric.planner.graph import NONE, Graph, graph_of
from p4fabric.planner.plan import NodePlan, Plan
from p4fabric.planner.solve import Previous, Solution, solve
from p4fabric.planner.verify import verify_plan
from p4fabric.topology import Port, Topology


def plan_clocks(
    topology: Topology,
    down: Collection[Port] = (),
    failed: Collection[str] = (),
    previous: Plan | None = None,
    root: str | None = None,
) -> Plan:
    """A verified plan for what is left of the topology, which must include a switch.

    It keeps to `previous` unless that would protect less or make the trees deeper. If its root is
    gone, its backup root takes over. `root` overrides that choice unless it is gone too.
    """
    if root is not None and root not in topology.switches:
        raise ValueError(f"the root must be a switch, and {root!r} is none")
    graph = graph_of(topology, down, failed)
    if not graph.switches:
        raise ValueError("every switch has failed")
    number: dict[str | None, int] = {name: index for index, name in enumerate(graph.switches)}
    kept = None
    if previous:
        old = [previous.nodes[name] for name in graph.switches]
        kept = Previous(
            number.get(previous.root, NONE),
            number.get(previous.backup_root, NONE),
            np.array([number.get(node.parent, NONE) for node in old], np.int32),
            np.array([number.get(node.backup_parent, NONE) for node in old], np.int32),
        )
    plan = _named(graph, solve(graph, kept, number.get(root, NONE)), failed)
    verify_plan(plan, topology, down, failed)
    return plan


def _named(graph: Graph, solution: Solution, failed: Collection[str]) -> Plan:
    names = [*graph.switches, *graph.hosts]
    or_none = [*names, None]
    columns = (
        [or_none[node] for node in solution.parent.tolist()],
        [or_none[node] for node in solution.backup_parent.tolist()],
        [None if hops == NONE else hops for hops in solution.depth.tolist()],
        [None if hops == NONE else hops for hops in solution.backup_depth.tolist()],
    )
    nodes = dict(zip(names, map(NodePlan, *columns), strict=True))
    reasons = {}
    for domain, switches in solution.lost_with.items():
        for switch in switches:
            reasons[names[switch]] = f"it has no backup that avoids the domain {domain}"
    for index, gateway in enumerate(solution.gateway.tolist()):
        name = names[index]
        if nodes[name].depth is None:
            reasons[name] = "it has no path to the root"
        elif index >= len(graph.switches):
            reasons[name] = "a host has only one link"
        elif gateway != NONE:
            way = "passes" if nodes[name].backup_parent else "takes its one link to"
            reasons[name] = f"every path to the root {way} {names[gateway]}"
    for name in sorted(failed):
        nodes[name], reasons[name] = NodePlan(None, None, None, None), "it has failed"
    return Plan(names[solution.root], or_none[solution.backup_root], nodes, reasons)
