"""Puts a switch in each host for which a feature asks for one."""

from collections.abc import Sequence
from dataclasses import replace

from p4fabric.features import Features
from p4fabric.topology import Port, Topology
from p4fabric_lab import limits
from p4fabric_lab.faults import Fault, LinkFault
from p4fabric_lab.inputs.place import Place

_TO_HOST, _TO_CABLE = 1, 2  # a virtual switch's ports


def add_virtual_switches(
    features: Features, topology: Topology, faults: list[Fault], place: Place
) -> tuple[Topology, list[Fault]]:
    for name, feature in features.on.items():
        if hosts := feature.virtual_switch_hosts(topology):
            topology, faults = _with_virtual_switches(topology, hosts, faults, place.at(name))
    return topology, faults


def _with_virtual_switches(
    topology: Topology, hosts: Sequence[str], faults: Sequence[Fault], place: Place
) -> tuple[Topology, list[Fault]]:
    """A host's link gives half of its delay to the one in the host, and keeps its faults."""
    if len(topology.switches) + len(hosts) > limits.MAX_SWITCHES:
        raise place.error(f"with one in each host, there are over {limits.MAX_SWITCHES:,} switches")
    names, inner_links = [], []
    moved: dict[Port, Port] = {}
    for host in hosts:
        name, uplink = f"{host}.vswitch", topology.uplink(host)
        if name in topology.ports:
            raise place.error(f"{name} is the name for {host}'s virtual switch, and is taken")
        half = replace(uplink, delay_ns=max(uplink.delay_ns // 2, limits.MIN_DELAY_NS))
        cable = replace(half, node=name, number=_TO_CABLE)
        names.append(name)
        inner_links.append(replace(half, peer=name, peer_number=_TO_HOST))
        moved |= {uplink: cable, uplink.reverse(): cable.reverse()}
    links = (*(moved.get(link, link) for link in topology.links), *inner_links)
    return replace(topology, switches=(*topology.switches, *names), links=links), [
        replace(fault, ports=tuple(moved.get(port, port) for port in fault.ports))
        if isinstance(fault, LinkFault)
        else fault
        for fault in faults
    ]
