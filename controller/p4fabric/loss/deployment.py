"""Where meters are: on every switch but the black boxes, and perhaps in hosts.

A host's meters are those of its virtual switch, which is one more switch of the topology, and
which results call by the host's name.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from p4fabric.features.loss_radar import LossRadarSettings
from p4fabric.topology import MAX_PORT, Port, Topology

MeterName = Literal["upstream", "egress", "downstream"]


class Meter(NamedTuple):
    switch: str
    name: MeterName


class Box(NamedTuple):
    """Switches without meters that are linked together."""

    switches: tuple[str, ...]
    exits: tuple[Port, ...]


@dataclass(frozen=True)
class Deployment:
    topology: Topology
    settings: LossRadarSettings

    @cached_property
    def switches(self) -> tuple[str, ...]:
        return tuple(name for name in self.topology.switches if name not in self.boxes)

    @cached_property
    def links(self) -> tuple[Port, ...]:
        return tuple(end for link in self.topology.links for end in (link, link.reverse()))

    @cached_property
    def hosts_of_virtual_switches(self) -> Mapping[str, str]:
        if not self.settings.host_meters:
            return {}
        uplinks = map(self.topology.uplink, self.topology.host_by_name)
        return {up.peer: up.node for up in uplinks if len(self.topology.ports[up.peer]) == 2}

    def cable(self, host: str) -> Port:
        """The real link that leaves a host."""
        uplink = self.topology.uplink(host)
        if uplink.peer not in self.hosts_of_virtual_switches:
            return uplink
        return next(port for port in self.topology.ports[uplink.peer].values() if port.peer != host)

    def ends(self, link: Port) -> tuple[str, str]:
        """As results name them."""
        node, peer = (self.hosts_of_virtual_switches.get(n, n) for n in (link.node, link.peer))
        return (link.node, link.peer) if node == peer else (node, peer)

    def place(self, link: Port) -> str:
        return "->".join(self.ends(link))

    def coverage(self, link: Port) -> str:
        if link.node in self.boxes or link.peer in self.boxes:
            return "black_box"
        hosts = self.topology.host_by_name
        return "none" if link.node in hosts or link.peer in hosts else "full"

    def tiers_within_box(self, entry: str) -> list[list[str]]:
        """The black boxes that can be reached from one without meeting a meter, by distance."""
        unseen, tiers = set(self.settings.black_boxes) - {entry}, [[entry]]
        while tier := unseen & {p.peer for n in tiers[-1] for p in self.topology.ports[n].values()}:
            unseen -= tier
            tiers.append(sorted(tier))
        return tiers

    @cached_property
    def boxes(self) -> Mapping[str, Box]:
        """By each of their switches."""
        boxes: dict[str, Box] = {}
        for entry in self.settings.black_boxes:
            if entry not in boxes:
                names = sorted(name for tier in self.tiers_within_box(entry) for name in tier)
                ports = (port for name in names for port in self.topology.ports[name].values())
                exits = tuple(port for port in ports if port.peer not in names)
                boxes |= dict.fromkeys(names, Box(tuple(names), exits))
        return boxes

    @cached_property
    def spare_ports(self) -> Mapping[Port, Mapping[str, int]]:
        """For each link into a box, the port under which each switch around it counts its packets.

        Raises ValueError if a box has a host, or if a switch has too few port numbers.
        """
        used = {name: max(self.topology.ports[name]) for name in self.switches}
        spares: dict[Port, dict[str, int]] = {}
        for box in dict.fromkeys(self.boxes.values()):
            for way_out in box.exits:
                if way_out.peer not in used:
                    raise ValueError(
                        f"{way_out.node} has hosts, so nothing would meter that side of it; "
                        "add `host_meters: true`"
                    )
            around = dict.fromkeys(way_out.peer for way_out in box.exits)
            for way_out in box.exits:
                used |= {name: used[name] + 1 for name in around}
                spares[way_out.reverse()] = {name: used[name] for name in around}
        if crowded := [name for name, last in used.items() if last > MAX_PORT]:
            raise ValueError(
                f"{crowded[0]} would need a digest for {used[crowded[0]]} links, and has room "
                f"for {MAX_PORT}; give some of the black boxes meters"
            )
        return spares

    def meters(self, link: Port) -> Iterator[tuple[Meter, int]]:
        """The meters that watch a link, in a packet's order, each with the port that it uses."""
        hosts = self.topology.host_by_name
        if link.node in self.boxes:
            return
        if link.node not in hosts:
            yield Meter(link.node, "upstream"), link.number
            yield Meter(link.node, "egress"), link.number
        if link.peer in self.boxes:
            for switch, port in self.spare_ports[link].items():
                yield Meter(switch, "downstream"), port
        elif link.peer not in hosts:
            yield Meter(link.peer, "downstream"), link.peer_number
