"""The items of a scenario's `faults`."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from p4fabric.acl import AclRule
from p4fabric.settings import Settings
from p4fabric.topology import Port, Topology
from p4fabric.units import Ppm, format_rate
from p4fabric_lab.errors import suggest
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
    Loop,
    RandomDrop,
    RootDown,
    SwitchDown,
)
from p4fabric_lab.inputs.fields import (
    Count,
    Ends,
    Fraction,
    Instant,
    Name,
    Rate,
    Whole,
    validate_one_of,
)
from p4fabric_lab.inputs.nodes import find_host, find_node, find_port, find_switch
from p4fabric_lab.inputs.place import Place


class _Fault(Settings):
    at: Instant = 0
    until: Instant | None = None

    @abstractmethod
    def locate(self, topology: Topology, acl: Sequence[AclRule], place: Place) -> Fault: ...


class _LinkFault(_Fault):
    link: Ends
    one_way: bool = False

    def _ports(self, topology: Topology, place: Place) -> tuple[Port, ...]:
        port = find_port(topology, self.link[0], self.link[1], place.at("link"))
        return (port,) if self.one_way else (port, port.reverse())


class _RandomDrop(_LinkFault):
    rate: Fraction

    def locate(self, topology: Topology, acl: Sequence[AclRule], place: Place) -> Fault:
        return RandomDrop(self._ports(topology, place), self.rate)


class _LinkDown(_LinkFault):
    def locate(self, topology: Topology, acl: Sequence[AclRule], place: Place) -> Fault:
        return LinkDown(self._ports(topology, place))


class _DegradedLink(_LinkFault):
    rate: Rate

    def locate(self, topology: Topology, acl: Sequence[AclRule], place: Place) -> Fault:
        ports = self._ports(topology, place)
        if self.rate >= ports[0].rate_bps:
            raise place.at("rate").error(f"expected less than its {format_rate(ports[0].rate_bps)}")
        return DegradedLink(ports, self.rate)


class _SwitchDown(_Fault):
    switch: Name
    restart: bool = False

    def locate(self, topology: Topology, acl: Sequence[AclRule], place: Place) -> Fault:
        return SwitchDown(find_switch(topology, self.switch, place.at("switch")), self.restart)


class _RootDown(_Fault):
    def locate(self, topology: Topology, acl: Sequence[AclRule], place: Place) -> Fault:
        """Which switch that is can be known only when the topology is complete."""
        return RootDown("")


class _DomainDown(_Fault):
    domain: Name

    def locate(self, topology: Topology, acl: Sequence[AclRule], place: Place) -> Fault:
        if self.domain not in topology.domains:
            advice = suggest(self.domain, topology.domains) if topology.domains else "there is none"
            raise place.at("domain").error(f"unknown domain {self.domain!r}; {advice}")
        return DomainDown(self.domain, topology.domains[self.domain])


class _ControllerDown(_Fault):
    def locate(self, topology: Topology, acl: Sequence[AclRule], place: Place) -> Fault:
        return ControllerDown()


class _BrokenClock(_Fault):
    node: Name
    drift: Annotated[Ppm, Field(ge=-100_000, le=100_000)] | None = None
    jump: Instant = 0

    def locate(self, topology: Topology, acl: Sequence[AclRule], place: Place) -> Fault:
        drift_ppm = 1000 if self.drift is None and not self.jump else self.drift or 0
        return BrokenClock(find_node(topology, self.node, place.at("node")), drift_ppm, self.jump)


class _CorruptSync(_LinkFault):
    rate: Fraction

    def locate(self, topology: Topology, acl: Sequence[AclRule], place: Place) -> Fault:
        return CorruptSync(self._ports(topology, place), self.rate)


class _Blackhole(_Fault):
    switch: Name
    dst: Name

    def locate(self, topology: Topology, acl: Sequence[AclRule], place: Place) -> Fault:
        switch = find_switch(topology, self.switch, place.at("switch"))
        return Blackhole(switch, find_host(topology, self.dst, place.at("dst")))


class _Loop(_Fault):
    switches: Annotated[list[Name], Field(min_length=2)]
    dst: Name

    def locate(self, topology: Topology, acl: Sequence[AclRule], place: Place) -> Fault:
        ring, at_ring = self.switches, place.at("switches")
        for index, name in enumerate(ring):
            if find_switch(topology, name, at_ring.at(index)) in ring[:index]:
                raise at_ring.at(index).error(f"{name} is in the loop twice")
        hops = zip(ring, [*ring[1:], ring[0]], strict=True)
        ports = tuple(find_port(topology, node, peer, at_ring) for node, peer in hops)
        return Loop(ports, find_host(topology, self.dst, place.at("dst")))


class _FlippedBit(_Fault):
    switch: Name
    rule: Count
    field: Literal["src", "dst", "proto", "src_port", "dst_port", "action"]
    bit: Annotated[Whole, Field(le=31)] = 0

    def locate(self, topology: Topology, acl: Sequence[AclRule], place: Place) -> Fault:
        switch = find_switch(topology, self.switch, place.at("switch"))
        if self.rule > len(acl):
            raise place.at("rule").error(f"rules count from 1, and `acl` has {len(acl)}")
        rule = acl[self.rule - 1]
        mask = 1 if self.field == "action" else rule.ternary(self.field).mask
        if not mask:
            raise place.at("field").error(f"rule {self.rule} ({rule}) has no {self.field}")
        if not mask >> self.bit & 1:
            bits = f"{(mask & -mask).bit_length() - 1} to {mask.bit_length() - 1}"
            raise place.at("bit").error(f"rule {self.rule}'s {self.field} has only bits {bits}")
        return FlippedBit(switch, tuple(acl), self.rule - 1, self.field, self.bit)


KINDS: dict[str, type[_Fault]] = {
    "random_drop": _RandomDrop,
    "blackhole": _Blackhole,
    "link_down": _LinkDown,
    "degraded_link": _DegradedLink,
    "switch_down": _SwitchDown,
    "root_down": _RootDown,
    "domain_down": _DomainDown,
    "controller_down": _ControllerDown,
    "broken_clock": _BrokenClock,
    "corrupt_sync": _CorruptSync,
    "loop": _Loop,
    "flipped_bit": _FlippedBit,
}


def check_restarts(faults: Sequence[Fault], place: Place) -> None:
    broken = {fault.switch for fault in faults if isinstance(fault, Blackhole | FlippedBit)}
    broken |= {port.node for fault in faults if isinstance(fault, Loop) for port in fault.ports}
    for fault in faults:
        if isinstance(fault, SwitchDown) and fault.restarts and fault.switch in broken:
            raise place.error(f"a restart of {fault.switch} would undo the fault in its tables")


def load_fault(value: object, topology: Topology, acl: Sequence[AclRule], place: Place) -> Fault:
    fault, place = validate_one_of(KINDS, value, place)
    if fault.until is not None and fault.until <= fault.at:
        raise place.at("until").error("a fault must end after it begins (`at`)")
    return replace(fault.locate(topology, acl, place), at_ns=fault.at, until_ns=fault.until)
