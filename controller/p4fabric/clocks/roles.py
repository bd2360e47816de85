"""From a plan to what each switch is told."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from p4fabric.clocks.reading import Mode
from p4fabric.clocks.timing import Timing
from p4fabric.planner.plan import NodePlan, Plan
from p4fabric.topology import Port, Topology

NO_PORT = 511


class Role(NamedTuple):
    """As `role_t` in p4src/sundial/protocol.p4. Times are in ticks."""

    first_mode: int
    parent: int
    backup_parent: int
    base: int
    backup_base: int
    hop_error: int
    timeout: int
    election_timeout: int
    interval: int

    @property
    def usual_modes(self) -> set[Mode]:
        """One that has no way to the root times out, which is no news."""
        if self.first_mode == Mode.ROOT:
            return {Mode.ROOT}
        return {Mode.PRIMARY, Mode.BACKUP} if self.parent == NO_PORT else {Mode.PRIMARY}

    @property
    def may_be_root(self) -> bool:
        return self.first_mode == Mode.ROOT or self.election_timeout > 0


class Layout(NamedTuple):
    """`levels` orders the switches so that each comes after its parent, and so no loop forms."""

    roles: Mapping[str, Role]
    children: Mapping[str, frozenset[int]]  # the ports of primary and backup edges
    levels: list[list[str]]


def lay_out(
    plan: Plan, topology: Topology, timing: Timing, down: Collection[Port], trial: Collection[str]
) -> Layout:
    """A switch on `trial` listens to its two best neighbours, and nobody listens to it."""
    roles, levels = {}, defaultdict[int, list[str]](list)
    children: dict[str, set[int]] = {name: set() for name in topology.switches}
    for name in topology.switches:
        ports = topology.ports[name].values()
        live = {port.peer: port for port in reversed([*ports]) if port not in down}
        node = _on_trial(plan, topology, live) if name in trial else plan.nodes[name]
        parent = live[node.parent] if node.parent else None
        backup = live[node.backup_parent] if node.backup_parent else parent
        for port in filter(None, (parent, backup)):
            children[port.peer].add(port.peer_number)
        if name not in trial:
            children[name] |= {p.number for p in ports if p.peer in topology.host_by_name}
        both_timeouts_ns = timing.timeout_ns + timing.second_timeout_ns
        roles[name] = Role(
            first_mode=Mode.ROOT if name == plan.root else Mode.PRIMARY,
            parent=parent.number if parent else NO_PORT,
            backup_parent=backup.number if backup else NO_PORT,
            base=(node.depth or 0) * timing.hop_error_ticks,
            backup_base=(node.backup_depth or 0) * timing.hop_error_ticks,
            hop_error=timing.error_over(ports),
            timeout=timing.ticks(timing.timeout_ns),
            election_timeout=timing.ticks(both_timeouts_ns) * (name == plan.backup_root),
            # The message goes at the tick that is nearest to its time.
            interval=timing.ticks(timing.interval_ns - timing.root_tick_ns / 2),
        )
        levels[node.depth or 0].append(name)
    groups = {name: frozenset(ports) for name, ports in children.items()}
    return Layout(roles, groups, [levels[depth] for depth in sorted(levels)])


def _on_trial(plan: Plan, topology: Topology, live: Mapping[str, Port]) -> NodePlan:
    depths = {peer: plan.nodes[peer].depth for peer in live if peer not in topology.host_by_name}
    best = sorted((depth, peer) for peer, depth in depths.items() if depth is not None)[:2]
    if not best:
        return NodePlan(None, None, None, None)
    return NodePlan(best[0][1], best[-1][1], best[0][0] + 1, best[-1][0] + 1)


def plan_behind(roles: Mapping[str, Role], topology: Topology) -> Plan | None:
    """The parents and roots of the plan that an earlier controller installed."""

    def peer(name: str, number: int) -> str | None:
        port = topology.ports[name].get(number)
        return port.peer if port else None

    nodes = dict.fromkeys(topology.ports, NodePlan(None, None, None, None))
    root = backup_root = None
    for name, role in roles.items():
        parent, backup = peer(name, role.parent), peer(name, role.backup_parent)
        nodes[name] = NodePlan(parent, None if backup == parent else backup, None, None)
        root = name if role.first_mode == Mode.ROOT else root
        backup_root = name if role.election_timeout else backup_root
    return Plan(root, backup_root, nodes, {}) if root else None
