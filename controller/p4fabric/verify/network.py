"""Follows sets of packets from switch to switch, until nothing more is learnt."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from p4fabric.topology import Host, Port
from p4fabric.verify.forwarding import Forwarding
from p4fabric.verify.packets import Packets, PacketSpace
from p4fabric.verify.snapshot import Snapshot, is_on

BySwitch = Mapping[str, Packets]


class Hop(NamedTuple):
    switch: str
    port: int
    peer: str
    packets: Packets


class Delivery(NamedTuple):
    switch: str
    port: int
    host: Host
    packets: Packets
    has_its_mac: bool


class Network:
    """A switch that was not read has no hops, and loses nothing."""

    def __init__(self, space: PacketSpace, snapshot: Snapshot) -> None:
        self.space, self.topology = space, snapshot.topology
        self.switches = {n: Forwarding(space, tables) for n, tables in snapshot.switches.items()}
        self.has_labels = any(switch.runs_presto for switch in self.switches.values())
        self.hops_from: defaultdict[str, list[Hop]] = defaultdict(list)
        self._hops_to: defaultdict[str, list[Hop]] = defaultdict(list)
        self.deliveries: list[Delivery] = []
        # By switch and the port that leads nowhere, if there is a port.
        self.lost: dict[tuple[str, int | None], Packets] = {}
        self.hosts_at: defaultdict[str, list[Host]] = defaultdict(list)
        for host in self.topology.hosts:
            self.hosts_at[self.topology.uplink(host.name).peer].append(host)
        self.to_hosts = space.union(self.addressed_to(host) for host in self.topology.hosts)
        # Hops whose packets the next switch's guards drop, and hosts whose first switch's do.
        self.refused: list[Hop] = []
        self.shut_out = [
            host
            for host in self.topology.hosts
            if self._is_refused(self.topology.uplink(host.name), has_loss_tag=False, has_int=False)
        ]
        # Once one switch adds a header, any packet between switches may have it.
        self._has_loss_tags, self._has_int = (
            any(is_on(tables, mode) for tables in snapshot.switches.values())
            for mode in ("telemetry.loss_radar.mode", "int_ingress.mode")
        )
        for name, switch in self.switches.items():
            for (number, mac), packets in switch.ways.items():
                if packets.satisfiable():
                    self._add_way(name, number, mac, packets)

    def addressed_to(self, host: Host) -> Packets:
        return self.space.having(dst=int(host.ip))

    def _add_way(self, name: str, number: int | None, mac: int | None, packets: Packets) -> None:
        port = None if number is None else self.topology.ports[name].get(number)
        if port is None:
            self.lost[name, number] = self.lost.get((name, number), self.space.none) | packets
        elif host := self.topology.host_by_name.get(port.peer):
            self.deliveries.append(Delivery(name, port.number, host, packets, mac == host.mac))
        else:
            hop = Hop(name, port.number, port.peer, packets)
            self.hops_from[name].append(hop)
            self._hops_to[port.peer].append(hop)
            if any(
                self._is_refused(port, has_loss_tag=has_tag, has_int=self._has_int)
                for has_tag in {False, self._has_loss_tags}
            ):
                self.refused.append(hop)

    def _is_refused(self, port: Port, *, has_loss_tag: bool, has_int: bool) -> bool:
        return port.peer in self.switches and self.switches[port.peer].refuses(
            port.peer_number, has_loss_tag=has_loss_tag, has_int=has_int
        )

    def _nothing(self) -> defaultdict[str, Packets]:
        return defaultdict(lambda: self.space.none)

    def _spread(self, first: BySwitch, *, forwards: bool) -> Iterator[BySwitch]:
        """What is first found at each switch after no hop, one hop, and so on."""
        seen, fresh = self._nothing(), first
        while fresh := {n: new for n, p in fresh.items() if (new := p & ~seen[n]).satisfiable()}:
            yield fresh
            onward = self._nothing()
            for name, packets in fresh.items():
                seen[name] |= packets
                for hop in (self.hops_from if forwards else self._hops_to)[name]:
                    onward[hop.peer if forwards else hop.switch] |= packets & hop.packets
            fresh = onward

    def _gather(self, layers: Iterator[BySwitch]) -> BySwitch:
        found = self._nothing()
        for layer in layers:
            for name, packets in layer.items():
                found[name] |= packets
        return found

    def _sent_to(self, name: str) -> Packets:
        if not (self.has_labels and name in self.switches):
            return self.space.real
        ports = (self.topology.uplink(host.name).peer_number for host in self.hosts_at[name])
        return self.space.real & self.switches[name].labelled(ports)

    @cached_property
    def origins(self) -> BySwitch:
        """What may start at each switch: anything that its hosts send, and what it bounces."""
        sent = {name: self._sent_to(name) for name in self.hosts_at}
        bouncers = {n: each for n, each in self.switches.items() if each.bounced.satisfiable()}
        reached = self._gather(self._spread(sent, forwards=True)) if bouncers else {}
        return sent | {
            name: switch.bounced & self.space.having(is_labelled=0)
            for name, switch in bouncers.items()
            if name not in sent and (reached[name] & switch.tunnelled).satisfiable()
        }

    @cached_property
    def arriving(self) -> BySwitch:
        """What may come to each switch."""
        return self._gather(self._spread(self.origins, forwards=True))

    def approaches(self, goal: BySwitch) -> list[BySwitch]:
        """What may become one of the goal's packets in no hop, one hop, and so on."""
        return list(self._spread(goal, forwards=False))

    def leading_to(self, goal: BySwitch) -> BySwitch:
        return self._gather(self._spread(goal, forwards=False))

    @cached_property
    def endless(self) -> BySwitch:
        """What may go on for ever from each switch, but for its TTL."""
        going = dict.fromkeys(self.topology.switches, self.space.any)
        while True:
            further = {
                name: self.space.union(h.packets & going[h.peer] for h in self.hops_from[name])
                for name in going
            }
            if further == going:
                return going
            going = further
