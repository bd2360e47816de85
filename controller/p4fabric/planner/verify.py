"""Checks a plan by playing every single failure against it. It shares no code with the search.

A failure silences all that is below it in the primary tree. Each silenced node turns to its backup
parent, and the backup root elects itself if that is silent too.
"""

from collections.abc import Collection, Iterator

from p4fabric.planner.plan import Plan
from p4fabric.topology import Port, Topology


class BadPlanError(Exception):
    pass


def verify_plan(
    plan: Plan, topology: Topology, down: Collection[Port] = (), failed: Collection[str] = ()
) -> None:
    """Raises `BadPlanError`, which names the first flaw."""
    peers: dict[str, set[str]] = {
        node: {port.peer for port in ports.values() if port.peer not in failed}
        for node, ports in topology.ports.items()
        if node not in failed
    }
    for port in down:
        peers.get(port.node, set()).discard(port.peer)
        peers.get(port.peer, set()).discard(port.node)
    verifier = _Verifier(plan, peers)
    for flaw in verifier.flaws_at_rest():
        raise BadPlanError(flaw)
    for flaw in verifier.flaws_under_failures(topology):
        raise BadPlanError(flaw)


class _Verifier:
    def __init__(self, plan: Plan, peers: dict[str, set[str]]) -> None:
        self._plan, self._peers = plan, peers
        self._children: dict[str | None, list[str]] = {}
        for name, node in plan.nodes.items():
            self._children.setdefault(node.parent, []).append(name)

    def flaws_at_rest(self) -> Iterator[str]:
        plan = self._plan
        for name in self._peers.keys() - plan.nodes.keys():
            yield f"{name} is left out"
        if plan.root not in self._peers:
            yield f"the root {plan.root} has failed"
        if plan.backup_root and plan.nodes[plan.backup_root].parent != plan.root:
            yield f"the backup root {plan.backup_root} is not a child of the root"
        for name, node in plan.nodes.items():
            peers = self._peers.get(name, set())
            for parent in (node.parent, node.backup_parent):
                if parent is not None and parent not in peers:
                    yield f"{name} has no working link to {parent}"
            if name == plan.root:
                if (node.parent, node.backup_parent, node.depth) != (None, None, 0):
                    yield f"the root {name} has a parent or a depth"
            elif node.parent is None:
                if node.depth is not None or any(plan.nodes[p].depth is not None for p in peers):
                    yield f"{name} has no parent"
            elif node.depth is None or plan.nodes[node.parent].depth != node.depth - 1:
                yield f"{name} is not one hop deeper than its parent"

    def flaws_under_failures(self, topology: Topology) -> Iterator[str]:
        """A link outside the primary tree carries nobody's time, so its failure changes nothing."""
        for name, node in self._plan.nodes.items():
            if node.parent is not None:
                link = {name, node.parent}
                yield from self._flaws(f"the link {node.parent}-{name}", [name], set(), link)
            if name in self._children:
                yield from self._flaws(name, [name], {name}, set())
        for domain, members in topology.domains.items():
            yield from self._flaws(
                f"the domain {domain}", members, set(members), set(), may_concede=True
            )

    def _flaws(
        self,
        failure: str,
        tops: Collection[str],
        dead: set[str],
        link: set[str],
        may_concede: bool = False,
    ) -> Iterator[str]:
        plan = self._plan
        depths = self._recover(self._below(tops), dead, link)
        if plan.backup_root in depths and plan.root not in dead:
            is_alone = plan.backup_root not in dead and depths[plan.backup_root] is None
            if is_alone:
                yield f"when {failure} fails, the backup root elects itself beside the root"
        for name, depth in depths.items():
            if name in dead:
                continue
            if depth is not None:
                if depth > (plan.nodes[name].backup_depth or 0):
                    yield f"when {failure} fails, {name} is deeper than its backup depth"
            elif name not in plan.unprotected:
                yield f"when {failure} fails, {name} is not synchronized"
            elif not may_concede and any(
                depths.get(peer, 0) is not None and {name, peer} != link
                for peer in self._peers[name]
            ):
                yield f"when {failure} fails, {name} is not synchronized though a neighbour is"

    def _below(self, tops: Collection[str]) -> list[str]:
        silenced = [top for top in tops if self._plan.nodes[top].depth is not None]
        known = set(silenced)
        for name in silenced:
            silenced += [child for child in self._children.get(name, ()) if child not in known]
        return silenced

    def _recover(
        self, silenced: list[str], dead: set[str], link: set[str]
    ) -> dict[str, int | None]:
        """The depth at which each silenced node hears a root again, if it does."""
        plan = self._plan
        depths: dict[str, int | None] = dict.fromkeys(silenced)
        listeners: dict[str, list[str]] = {}
        heard: list[tuple[str, int]] = []
        for name in silenced:
            source = plan.nodes[name].backup_parent or plan.nodes[name].parent
            if name in dead or source is None:
                continue
            if name == plan.backup_root and plan.root in dead:
                heard.append((name, 0))
            elif name in link and source in link:
                continue
            elif source in depths:
                listeners.setdefault(source, []).append(name)
            elif (depth := plan.nodes[source].depth) is not None:
                heard.append((name, depth + 1))
        for name, depth in heard:
            depths[name] = depth
            heard += [(listener, depth + 1) for listener in listeners.get(name, ())]
        return depths
