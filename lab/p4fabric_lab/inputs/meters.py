"""Fits a scenario to where LossRadar's meters, and the rate limiters, are to be."""

from collections.abc import Sequence
from dataclasses import replace

from p4fabric.features.edge import RateLimiterSettings, has_virtual_switch
from p4fabric.features.loss_radar import LossRadarSettings
from p4fabric.loss.deployment import Deployment
from p4fabric.topology import Port, Topology
from p4fabric_lab import limits
from p4fabric_lab.faults import Fault, LinkFault
from p4fabric_lab.inputs.nodes import find_switch
from p4fabric_lab.inputs.place import Place

_TO_HOST, _TO_CABLE = 1, 2  # a virtual switch's ports


def deploy_meters(
    settings: LossRadarSettings | None,
    topology: Topology,
    faults: Sequence[Fault],
    place: Place,
    *,
    pfc: bool,
) -> tuple[Topology, list[Fault]]:
    """With `host_meters`, each host gains a virtual switch, and its link's faults move past it."""
    if settings is None:
        return topology, list(faults)
    at_boxes = place.at("black_boxes")
    for index, name in enumerate(settings.black_boxes):
        find_switch(topology, name, at_boxes.at(index))
    if settings.black_boxes and pfc:
        raise at_boxes.error("under `pfc`, a packet paused in a black box would pass for lost")
    if settings.host_meters:
        hosts, at_hosts = list(topology.host_by_name), place.at("host_meters")
        topology, faults = _with_virtual_switches(topology, hosts, faults, at_hosts)
    try:
        Deployment(topology, settings).spare_ports  # noqa: B018
    except ValueError as error:
        raise at_boxes.error(str(error)) from None
    return topology, list(faults)


def deploy_limiters(
    settings: RateLimiterSettings | None, topology: Topology, faults: Sequence[Fault], place: Place
) -> tuple[Topology, list[Fault]]:
    """Each host that has tenants gains a virtual switch, unless it has one."""
    known = [host for host in settings.hosts if host in topology.host_by_name] if settings else []
    if hosts := [host for host in known if not has_virtual_switch(topology, host)]:
        return _with_virtual_switches(topology, hosts, faults, place)
    return topology, list(faults)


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
