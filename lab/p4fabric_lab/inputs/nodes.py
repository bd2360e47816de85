"""Looks up the nodes and links that a scenario names."""

from p4fabric.topology import Host, Port, Topology
from p4fabric_lab.errors import suggest
from p4fabric_lab.inputs.place import Place


def find_host(topology: Topology, name: str, place: Place) -> Host:
    if name in topology.host_by_name:
        return topology.host_by_name[name]
    if name in topology.switches:
        raise place.error(f"{name} is a switch, and a host is needed here")
    raise place.error(f"unknown host {name!r}; {suggest(name, topology.host_by_name)}")


def find_switch(topology: Topology, name: str, place: Place) -> str:
    if name in topology.switches:
        return name
    if name in topology.host_by_name:
        raise place.error(f"{name} is a host, and a switch is needed here")
    raise place.error(f"unknown switch {name!r}; {suggest(name, topology.switches)}")


def find_node(topology: Topology, name: str, place: Place) -> str:
    if name not in topology.ports:
        raise place.error(f"unknown node {name!r}; {suggest(name, topology.ports)}")
    return name


def find_port(topology: Topology, node: str, peer: str, place: Place) -> Port:
    for name in (node, peer):
        find_node(topology, name, place)
    by_peer = {port.peer: port for port in topology.ports[node].values()}
    if peer not in by_peer:
        raise place.error(f"{node} has no link to {peer}; {suggest(peer, by_peer)}")
    return by_peer[peer]
