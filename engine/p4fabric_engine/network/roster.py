"""The nodes that one event loop runs, in the order that it runs them."""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence

from p4fabric_engine.hosts.host import Host
from p4fabric_engine.hosts.nic import run_host
from p4fabric_engine.native.records import Array, Record
from p4fabric_engine.network.agenda import NEVER_PS, Agenda
from p4fabric_engine.network.event_loop import Node, Nodes
from p4fabric_engine.network.link import Port
from p4fabric_engine.reordering.buffer import ReorderBuffer, run_buffer
from p4fabric_engine.switch.datapath import run_switch
from p4fabric_engine.switch.loaded_program import PhvPools
from p4fabric_engine.switch.switch import Switch

Member = Switch | ReorderBuffer | Host


class Roster:
    """Within a side, nodes run in the order given. At first all are on the left."""

    def __init__(self, members: Sequence[Member], window_ps: int) -> None:
        phv_pools = PhvPools()
        for node in members:
            if isinstance(node, Switch):
                node.share_phv_pools(phv_pools)
        self._agendas = [agenda_of(node) for node in members]
        self._delegates: list[Record] = []  # a bare address would not hold them
        self._runners = Array.allocate(Node, len(members))
        self._runners.values[:] = [_runner_of(node) for node in members]
        self._first_ps = Array.allocate(int, len(members))
        self._first_ps.values[:] = NEVER_PS
        self.record = Nodes.allocate(
            count=len(members),
            left_count=len(members),
            nodes=self._runners,
            first_ps=self._first_ps,
            lookahead_ps=window_ps,
            window_ps=window_ps,
        )
        self._publish()

    def take_sides(self, right_side: Container[int], window_ps: int) -> None:
        """A side is the addresses of its nodes' agendas."""
        is_right = [agenda.address in right_side for agenda in self._agendas]
        order = sorted(range(len(is_right)), key=is_right.__getitem__)
        self._agendas = [self._agendas[index] for index in order]
        for column in (self._runners.values, self._first_ps.values):
            column[:] = column[order]
        self.record.left_count, self.record.window_ps = is_right.count(False), window_ps
        self._publish()

    def delegate(self, host: Host, run: int, state: Record) -> None:
        runners = self._runners.values
        runners[runners["state"] == host.nic.address] = run, state.address
        self._delegates.append(state)

    def _publish(self) -> None:
        for index, agenda in enumerate(self._agendas):
            agenda.published_ps = self._first_ps.tail(index)


def right_side(ports: Iterable[Port]) -> set[int]:
    """A set of nodes that has one end of every link, or else an empty one."""
    neighbours: dict[int, list[int]] = defaultdict(list)
    for port in ports:
        near, far = port.agenda.address, port.peer.agenda.address
        neighbours[near].append(far)
        neighbours[far].append(near)
    is_right: dict[int, bool] = {}
    for first in neighbours:
        waiting = [] if first in is_right else [first]
        is_right.setdefault(first, False)
        while waiting:
            node = waiting.pop()
            for neighbour in neighbours[node]:
                if neighbour not in is_right:
                    is_right[neighbour] = not is_right[node]
                    waiting.append(neighbour)
                elif is_right[neighbour] == is_right[node]:
                    return set()
    return {node for node, right in is_right.items() if right}


def agenda_of(node: Member) -> Agenda:
    if isinstance(node, ReorderBuffer):
        return node.offload.agenda
    return node.datapath.agenda if isinstance(node, Switch) else node.nic.agenda


def _runner_of(node: Member) -> tuple[int, int]:
    if isinstance(node, Switch):
        return run_switch.address, node.datapath.address
    if isinstance(node, Host):
        return run_host.address, node.nic.address
    return run_buffer.address, node.offload.address
