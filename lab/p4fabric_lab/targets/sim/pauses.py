"""Records PFC's pauses, and finds deadlocks.

A pause is lifted only when a packet that came by that link leaves the switch. So links that are
paused are stuck for good if all of their packets wait for links that are stuck too.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa

from p4fabric.tables import Recorder
from p4fabric.topology import Port
from p4fabric.units import format_size
from p4fabric_engine.native.log import drain
from p4fabric_engine.network.link import PS_PER_NS
from p4fabric_engine.switch.pfc import PauseChange
from p4fabric_engine.switch.traffic_manager import QUEUES_PER_PORT
from p4fabric_lab.inputs.traffic_items import PRIORITY_NAMES
from p4fabric_lab.targets.clock import Clock
from p4fabric_lab.targets.sim.fabric import SimulatedFabric

_LEAST_PERIOD_NS = 1_000_000
_PERIOD_DELAYS = 10  # so that nothing is still on its way over a link that is paused for a period


class PauseMonitor:
    """Of one priority. A deadlock lasts until `break_deadlocks`, which drops its packets."""

    def __init__(self, fabric: SimulatedFabric, clock: Clock, priority: int) -> None:
        self._fabric, self._clock, self._priority = fabric, clock, priority
        self._queues, self._logs = fabric.lossless_classes[priority]
        longest_delay_ns = max(port.delay_ns for port in fabric.ports)
        self._period_ns = max(_LEAST_PERIOD_NS, _PERIOD_DELAYS * longest_delay_ns)
        self._changes = [np.zeros(0, PauseChange.layout().dtype)]
        self._paused_since_ps = np.full(len(fabric.ports), -1)
        self._stuck: set[Port] = set()
        self._findings = Recorder()
        self._is_breaking = False
        clock.call_at(self._period_ns, self._watch)

    def break_deadlocks(self) -> None:
        self._is_breaking = True

    def _take_changes(self) -> None:
        changes = np.frombuffer(b"".join(map(drain, self._logs)), PauseChange.layout().dtype)
        self._changes.append(changes)
        ports, last = np.unique(changes["port"][::-1], return_index=True)
        latest = changes[::-1][last]
        self._paused_since_ps[ports] = np.where(latest["stop"], latest["time_ps"], -1)

    def _watch(self) -> None:
        self._take_changes()
        fabric, since_ps = self._fabric, self._paused_since_ps
        is_old = (since_ps >= 0) & (since_ps <= fabric.network.now_ps - self._period_ns * PS_PER_NS)
        old = {fabric.ports[index]: int(since_ps[index]) for index in np.flatnonzero(is_old)}
        self._stuck &= old.keys()
        if old.keys() - self._stuck:
            self._find_deadlocks(old)
        if self._is_breaking:
            for port in sorted(self._stuck, key=fabric.ports.index):
                if switch := fabric.switches.get(port.node):
                    world = fabric.network.world_of(switch)
                    switch.discard_paused(world, port.number, fabric.network.now_ps)
        self._clock.call_at(self._clock.now_ns + self._period_ns, self._watch)

    def _find_deadlocks(self, paused_since_ps: Mapping[Port, int]) -> None:
        # Queues are looked into only where pauses alone allow a cycle.
        suspects = set(paused_since_ps)
        while leaves := {p for p in suspects if suspects.isdisjoint(self._onward(p))}:
            suspects -= leaves
        waits: dict[Port, list[Port]] = {port: [] for port in suspects}
        for switch in {port.peer for port in suspects}:
            for came_by, waits_for in dict.fromkeys(self._queued_at(switch)):
                if came_by in waits:
                    waits[came_by].append(waits_for)
        while leaves := {p for p, onward in waits.items() if not waits.keys() >= set(onward)}:
            waits = {port: onward for port, onward in waits.items() if port not in leaves}
        known, self._stuck = self._stuck, set(waits)
        for port in sorted(waits.keys() - known, key=self._fabric.ports.index):
            if host := self._fabric.hosts.get(port.node):
                host.strand()
            path = []
            while port not in known:
                known.add(port)
                path.append(port)
                port = waits[port][0]
            if port in path:
                self._report(path[path.index(port) :], paused_since_ps)

    def _onward(self, port: Port) -> Iterator[Port]:
        return iter(self._fabric.topology.ports[port.peer].values())

    def _queued_at(self, name: str) -> Iterator[tuple[Port, Port]]:
        """For each packet in a lossless queue, the links that it came by and waits for."""
        switch, ports = self._fabric.switches[name], self._fabric.topology.ports[name]
        came_by = {number: port.reverse() for number, port in ports.items()}
        for number, port in ports.items():
            queues = switch.ports[number].queues
            held = queues.backlogged & self._queues
            for priority in range(QUEUES_PER_PORT):
                packet = queues.queues[priority].first if held >> priority & 1 else None
                while packet:
                    if link := came_by.get(packet.phv.ingress_port):
                        yield link, port
                    packet = packet.next

    def _report(self, cycle: list[Port], paused_since_ps: Mapping[Port, int]) -> None:
        first = min(range(len(cycle)), key=lambda index: cycle[index].node)
        cycle = cycle[first:] + cycle[:first]
        switches = self._fabric.switches
        held_bytes = sum(switches[p.node].ports[p.number].queues.backlog_bytes for p in cycle)
        closed_ps = max(paused_since_ps[port] for port in cycle)
        self._findings.add(
            "findings",
            time_ns=(closed_ps - self._clock.origin_ps) // PS_PER_NS,
            kind="deadlock",
            place="->".join(port.node for port in (*cycle, cycle[0])),
            detail=f"PFC has paused these links for good, with {format_size(held_bytes)} queued",
        )

    def tables(self) -> dict[str, pa.Table]:
        """A port's changes alternate, and begin with a pause."""
        self._take_changes()
        changes = np.concatenate(self._changes)
        changes = changes[np.argsort(changes["port"], kind="stable")]
        is_lifted = np.append(changes["port"][1:] == changes["port"][:-1], False)[: len(changes)]
        last_ps = np.maximum(changes["time_ps"], self._fabric.network.now_ps)
        end_ps = np.where(is_lifted, np.roll(changes["time_ps"], -1), last_ps)[changes["stop"]]
        pauses, ports = changes[changes["stop"]], self._fabric.ports
        start_ns = (pauses["time_ps"] - self._clock.origin_ps) // PS_PER_NS
        table = pa.table(
            {
                "time_ns": start_ns,
                "node": pa.array([port.node for port in ports]).take(pauses["port"]),
                "peer": pa.array([port.peer for port in ports]).take(pauses["port"]),
                "duration_ns": (end_ps - self._clock.origin_ps) // PS_PER_NS - start_ns,
                "priority": pa.repeat(PRIORITY_NAMES[self._priority], len(pauses)),
            }
        )
        return {"pauses": table, "findings": self._findings.tables()["findings"]}
