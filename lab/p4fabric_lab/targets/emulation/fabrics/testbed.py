"""Mininet's nodes and veths, set up so that what a host sends is what a wire would carry."""

import resource
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager

from mininet.net import Mininet

from p4fabric.topology import Host, Port, Topology
from p4fabric_lab.targets.emulation.fabrics import netns, nodes

HOST_MTU = 1500
# Room for the headers that switches add to a full-size packet.
FABRIC_MTU = 2400

_MAX_INTERFACE_NAME = 15
# One fixed neighbour each: learned ones count against a limit that all namespaces share.
_GATEWAY, _GATEWAY_MAC = "169.254.0.1", "02:00:00:00:00:00"
_BURST_REAL_S = 0.001
_UNREACHABLE_REAL_BPS = 10**10
_HOSTS_AT_ONCE = 8  # each waits for its shell, and for `ip`


class Testbed:
    """Use it only in namespaces of its own, whose end is its only clean-up."""

    def __init__(self, topology: Topology) -> None:
        # Or Mininet would change limits of the whole machine, for good.
        Mininet.inited = True
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        self._topology = topology
        self._numbers = {node: number for number, node in enumerate(topology.ports)}
        self.net = Mininet(controller=None, switch=nodes.Switch, build=False)
        netns.mount_sysfs()
        netns.disable_ipv6()
        netns.batch("ip", ["link set lo up"])
        for name in topology.switches:
            self.net.addSwitch(name)
        with ThreadPoolExecutor(_HOSTS_AT_ONCE) as threads:
            for host in threads.map(nodes.Host, topology.host_by_name):
                self.net.addHost(host.name, cls=lambda *_, made=host, **__: made)
                with self.inside(host.name):
                    netns.disable_ipv6()

    def interface(self, port: Port) -> str:
        name = f"{port.node}-eth{port.number}"
        if len(name) > _MAX_INTERFACE_NAME:
            return f"n{self._numbers[port.node]}_eth{port.number}"
        return name

    def wire_end(self, port: Port) -> str:
        """The other end of a port's veth, if its link is `split`."""
        return f"wire{self._numbers[port.node]}_{port.number}"

    def inside(self, node: str) -> AbstractContextManager[None]:
        """Sockets and processes that this thread makes meanwhile are in the node's network."""
        return netns.entered(self.net[node].pid)

    def cable(self, links: Iterable[Port]) -> None:
        """One veth pair for each."""
        links = list(links)
        commands: list[str] = []
        for link in links:
            # A host has one link, so at most one end is in another namespace.
            far, near = sorted((link, link.reverse()), key=lambda end: not self._host_at(end))
            commands += self._veth_commands(far, self.interface(near))
        netns.batch("ip", commands)
        self._plug_in(links)

    def split(self, links: Iterable[Port]) -> None:
        """A veth pair from each end, with a gap between their `wire_end`s for the engine."""
        links = list(links)
        ends = [end for link in links for end in (link, link.reverse())]
        netns.batch("ip", (c for e in ends for c in self._veth_commands(e, self.wire_end(e))))
        for end in ends:
            netns.disable_offloads(self.wire_end(end))
        self._plug_in(links)

    def add_ticker_ports(self) -> dict[str, tuple[str, str]]:
        """By switch, a veth pair that is no link of the topology: its end, and the ticker's."""
        numbers = {name: self._numbers[name] for name in self._topology.switches}
        pairs = {name: (f"tick{n}_in", f"tick{n}") for name, n in numbers.items()}
        added = [f"link add {near} up type veth peer {far}" for near, far in pairs.values()]
        netns.batch("ip", [*added, *(f"link set {far} up" for _, far in pairs.values())])
        return pairs

    def give_addresses(self, real_rates_bps: Mapping[Host, float]) -> None:
        """Hand the hosts to Linux. Without an address, a kernel answers nothing."""
        with ThreadPoolExecutor(_HOSTS_AT_ONCE) as threads:
            list(threads.map(self._give_address, real_rates_bps, real_rates_bps.values()))

    def _give_address(self, host: Host, real_rate_bps: float) -> None:
        interface = self.net[host.name].defaultIntf()
        interface.ip, interface.prefixLen = str(host.ip), 32
        commands = (
            "link set lo up",
            f"address add {host.ip}/32 dev {interface}",
            f"neighbour add {_GATEWAY} lladdr {_GATEWAY_MAC} dev {interface}",
            f"route add default via {_GATEWAY} dev {interface} onlink",
        )
        burst_bytes = 2 * HOST_MTU + round(real_rate_bps / 8 * _BURST_REAL_S)
        shaper = (
            f"qdisc add dev {interface} root tbf rate {max(8, round(real_rate_bps))}bit "
            f"burst {burst_bytes} limit {1000 * HOST_MTU + burst_bytes}"
        )
        with self.inside(host.name):
            netns.batch("ip", commands)
            # A sender must feel its own link's rate, and not lose what is over it.
            if real_rate_bps < _UNREACHABLE_REAL_BPS:
                netns.batch("tc", [shaper])

    def _host_at(self, port: Port) -> Host | None:
        return self._topology.host_by_name.get(port.node)

    def _veth_commands(self, port: Port, peer: str) -> Iterator[str]:
        """The peer is in our namespace."""
        settings = f"mtu {FABRIC_MTU}"
        if host := self._host_at(port):
            settings = f"mtu {HOST_MTU} address {_mac(host)} netns {self.net[host.name].pid}"
        yield (
            f"link add name {self.interface(port)} up {settings} "
            f"type veth peer name {peer} mtu {FABRIC_MTU}"
        )
        yield f"link set dev {peer} up"

    def _plug_in(self, links: Iterable[Port]) -> None:
        for link in links:
            ends = link, link.reverse()
            cable = self.net.addLink(
                *(link.node, link.peer, link.number, link.peer_number),
                cls=nodes.Cable,
                intfName1=self.interface(ends[0]),
                intfName2=self.interface(ends[1]),
                addr1=None,
                addr2=None,
                up=None,
            )
            for end, interface in zip(ends, (cable.intf1, cable.intf2), strict=True):
                if host := self._host_at(end):
                    interface.mac = _mac(host)
                with self.inside(end.node):
                    netns.disable_offloads(interface.name)


def _mac(host: Host) -> str:
    return host.mac.to_bytes(6).hex(":")
