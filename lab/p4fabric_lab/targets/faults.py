"""Puts faults into force and takes them away. Those that overlap add up."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from p4fabric.faults import blackhole_update
from p4fabric.topology import Port
from p4fabric_lab.faults import Blackhole, Fault, LinkDown, RandomDrop, SwitchDown
from p4fabric_lab.targets.clock import Clock
from p4fabric_lab.targets.fabric import Fabric


def change_times_ns(faults: Sequence[Fault]) -> list[int]:
    return sorted({t for fault in faults for t in (fault.at_ns, fault.until_ns) if t is not None})


class Injector:
    """It follows the faults' times from when it is made. After a change to `faults`, `enforce`."""

    def __init__(self, faults: Sequence[Fault], fabric: Fabric, clock: Clock) -> None:
        self.faults, self._fabric = list(faults), fabric
        self._lossy: list[Port] = []
        self._holes: dict[Blackhole, None] = {}
        # In real time, a timer would let the first packets by.
        self.enforce(0)
        for time_ns in filter(None, change_times_ns(faults)):
            clock.call_at(time_ns, partial(self.enforce, time_ns))

    def enforce(self, time_ns: int) -> None:
        active = [
            fault
            for fault in self.faults
            if fault.at_ns <= time_ns and (fault.until_ns is None or time_ns < fault.until_ns)
        ]
        self._set_losses(active)
        self._set_black_holes(active)
        dead = {fault.switch for fault in active if isinstance(fault, SwitchDown)}
        for name, connection in self._fabric.connections.items():
            connection.is_cut = name in dead

    def _set_losses(self, active: Sequence[Fault]) -> None:
        passing: defaultdict[Port, float] = defaultdict(lambda: 1.0)
        for fault in active:
            for port in self._ports_hit_by(fault):
                passing[port] *= 1 - fault.rate if isinstance(fault, RandomDrop) else 0
        lossy = list(passing)
        for port in (*self._lossy, *lossy):
            self._fabric.link_at(port).loss_probability = 1 - passing[port]
        self._lossy = lossy

    def _ports_hit_by(self, fault: Fault) -> Sequence[Port]:
        match fault:
            case RandomDrop() | LinkDown():
                return fault.ports
            case SwitchDown():
                own = self._fabric.topology.ports[fault.switch].values()
                return [*own, *(port.reverse() for port in own)]
            case Blackhole():
                return []

    def _set_black_holes(self, active: Sequence[Fault]) -> None:
        holes = {Blackhole(f.switch, f.dst): None for f in active if isinstance(f, Blackhole)}
        for hole in self._holes | holes:
            if (hole in holes) != (hole in self._holes):
                update = blackhole_update(hole.dst.ip, present=hole in holes)
                self._fabric.connections[hole.switch].write_at_once([update])
        self._holes = holes
