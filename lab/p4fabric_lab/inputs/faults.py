"""The items of a scenario's `faults`."""

from abc import abstractmethod
from dataclasses import replace

from p4fabric.settings import Settings
from p4fabric.topology import Port, Topology
from p4fabric_lab.faults import Blackhole, Fault, LinkDown, RandomDrop, SwitchDown
from p4fabric_lab.inputs.fields import Ends, Fraction, Instant, Name, validate_one_of
from p4fabric_lab.inputs.nodes import find_host, find_port, find_switch
from p4fabric_lab.inputs.place import Place


class _Fault(Settings):
    at: Instant = 0
    until: Instant | None = None

    @abstractmethod
    def locate(self, topology: Topology, place: Place) -> Fault: ...


class _LinkFault(_Fault):
    link: Ends
    one_way: bool = False

    def _ports(self, topology: Topology, place: Place) -> tuple[Port, ...]:
        port = find_port(topology, self.link[0], self.link[1], place.at("link"))
        return (port,) if self.one_way else (port, port.reverse())


class _RandomDrop(_LinkFault):
    rate: Fraction

    def locate(self, topology: Topology, place: Place) -> Fault:
        return RandomDrop(self._ports(topology, place), self.rate)


class _LinkDown(_LinkFault):
    def locate(self, topology: Topology, place: Place) -> Fault:
        return LinkDown(self._ports(topology, place))


class _SwitchDown(_Fault):
    switch: Name

    def locate(self, topology: Topology, place: Place) -> Fault:
        return SwitchDown(find_switch(topology, self.switch, place.at("switch")))


class _Blackhole(_Fault):
    switch: Name
    dst: Name

    def locate(self, topology: Topology, place: Place) -> Fault:
        switch = find_switch(topology, self.switch, place.at("switch"))
        return Blackhole(switch, find_host(topology, self.dst, place.at("dst")))


_KINDS: dict[str, type[_Fault]] = {
    "random_drop": _RandomDrop,
    "blackhole": _Blackhole,
    "link_down": _LinkDown,
    "switch_down": _SwitchDown,
}


def load_fault(value: object, topology: Topology, place: Place) -> Fault:
    fault, place = validate_one_of(_KINDS, value, place)
    if fault.until is not None and fault.until <= fault.at:
        raise place.at("until").error("a fault must end after it begins (`at`)")
    return replace(fault.locate(topology, place), at_ns=fault.at, until_ns=fault.until)
