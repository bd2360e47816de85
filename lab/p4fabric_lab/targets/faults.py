"""Puts faults into force and takes them away. Those that overlap add up."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, partial

from p4fabric.acl import AclRule, acl_entries
from p4fabric.commands import Op
from p4fabric.entries import Entry
from p4fabric.faults import black_hole_entry, misroute_entry, updates_between
from p4fabric.topology import Port
from p4fabric_engine.native.records import NULL
from p4fabric_engine.network.garbling import Garbling
from p4fabric_engine.network.link import ps_per_byte
from p4fabric_lab.faults import (
    Blackhole,
    ControllerDown,
    CorruptSync,
    DegradedLink,
    Fault,
    FlippedBit,
    LinkDown,
    Loop,
    RandomDrop,
    SwitchDown,
    failed_nodes,
)
from p4fabric_lab.targets.clock import Clock
from p4fabric_lab.targets.fabric import Fabric


@cache  # which also keeps it alive for the links that point to it
def _garbling(probability: float) -> Garbling:
    """It hits commands with one of Sundial's eight ops, in the bytes of `sundial_h`."""
    kind = 0x88B6 << 16 | Op.SYNC << 8
    return Garbling.allocate(probability=probability, kind=kind, mask=0xFFFF_F800, start=26, end=46)


def change_times_ns(faults: Sequence[Fault]) -> list[int]:
    return sorted({t for fault in faults for t in (fault.at_ns, fault.until_ns) if t is not None})


class Injector:
    """It follows the faults' times from when it is made. After a change to `faults`, `enforce`."""

    def __init__(self, faults: Sequence[Fault], fabric: Fabric, clock: Clock) -> None:
        self.faults, self._fabric = list(faults), fabric
        self._lossy: list[Port] = []
        self._garbled: list[Port] = []
        self._usual_ps_per_byte: dict[Port, float] = {}
        self._restarted: set[SwitchDown] = set()
        self._entries = _entries(faults, active=[])
        # In real time, a timer would let the first packets by.
        self.enforce(0)
        for time_ns in filter(None, change_times_ns(faults)):
            clock.call_at(time_ns, partial(self.enforce, time_ns))

    def enforce(self, time_ns: int) -> None:
        active = [fault for fault in self.faults if fault.holds_at(time_ns)]
        self._set_losses(active)
        self._set_rates(active)
        self._set_garblings(active)
        self._set_tables(active)
        dead = {name for fault in active for name in failed_nodes(fault)}
        is_unattended = any(isinstance(fault, ControllerDown) for fault in active)
        for name, connection in self._fabric.connections.items():
            connection.is_cut = is_unattended or name in dead
        for fault in active:
            if isinstance(fault, SwitchDown) and fault.restarts and fault not in self._restarted:
                self._restarted.add(fault)
                self._fabric.connections[fault.switch].restart()

    def _set_losses(self, active: Sequence[Fault]) -> None:
        passing: defaultdict[Port, float] = defaultdict(lambda: 1.0)
        for fault in active:
            for port in self._ports_hit_by(fault):
                passing[port] *= 1 - fault.rate if isinstance(fault, RandomDrop) else 0
        lossy = list(passing)
        for port in (*self._lossy, *lossy):
            self._fabric.link_at(port).loss_probability = 1 - passing[port]
        self._lossy = lossy

    def _set_rates(self, active: Sequence[Fault]) -> None:
        for port, usual in self._usual_ps_per_byte.items():
            self._fabric.link_at(port).ps_per_byte = usual
        for fault in active:
            if isinstance(fault, DegradedLink):
                for port in fault.ports:
                    link = self._fabric.link_at(port)
                    self._usual_ps_per_byte.setdefault(port, link.ps_per_byte)
                    link.ps_per_byte = max(link.ps_per_byte, ps_per_byte(fault.rate_bps))

    def _ports_hit_by(self, fault: Fault) -> Sequence[Port]:
        if isinstance(fault, RandomDrop | LinkDown):
            return fault.ports
        ports = self._fabric.topology.ports
        own = [port for name in failed_nodes(fault) for port in ports[name].values()]
        return [*own, *(port.reverse() for port in own)]

    def _set_garblings(self, active: Sequence[Fault]) -> None:
        intact = dict.fromkeys(self._garbled, 1.0)
        for fault in active:
            if isinstance(fault, CorruptSync):
                intact |= {port: intact.get(port, 1) * (1 - fault.rate) for port in fault.ports}
        for port, share in intact.items():
            self._fabric.link_at(port).garbling = _garbling(1 - share) if share < 1 else NULL
        self._garbled = list(intact)

    def _set_tables(self, active: Sequence[Fault]) -> None:
        before, self._entries = self._entries, _entries(self.faults, active)
        for switch in before | self._entries:
            if updates := updates_between(before[switch], self._entries[switch]):
                self._fabric.connections[switch].write_at_once(updates)


def _entries(faults: Sequence[Fault], active: Sequence[Fault]) -> defaultdict[str, list[Entry]]:
    """By switch, what the tables that `faults` touch hold. A black hole wins over a loop."""
    entries: defaultdict[str, list[Entry]] = defaultdict(list)
    acls: dict[str, list[AclRule]] = {
        fault.switch: list(fault.acl) for fault in faults if isinstance(fault, FlippedBit)
    }
    for fault in active:
        match fault:
            case Blackhole():
                entries[fault.switch].append(black_hole_entry(fault.dst.ip))
            case Loop():
                for port in fault.ports:
                    entries[port.node].insert(0, misroute_entry(fault.dst.ip, port.number))
            case FlippedBit():
                rules = acls[fault.switch]
                rules[fault.index] = rules[fault.index].flipped(fault.field, fault.bit)
    for switch, rules in acls.items():
        entries[switch] += acl_entries(rules)
    return entries
