"""The fabric as it is cabled: hosts, switches and the links between their ports."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from ipaddress import IPv4Address

# Port numbers have nine bits, and v1model drops what is sent to 511.
CPU_PORT = 510
MAX_PORT = 509


@dataclass(frozen=True)
class Host:
    name: str
    ip: IPv4Address
    mac: int


@dataclass(frozen=True)
class Port:
    """One end of a link, and the direction that leaves from it."""

    node: str
    number: int
    peer: str
    peer_number: int
    rate_bps: int
    delay_ns: int

    def reverse(self) -> "Port":
        return Port(
            self.peer, self.peer_number, self.node, self.number, self.rate_bps, self.delay_ns
        )


@dataclass(frozen=True)
class Topology:
    """A connected graph in which each host has one link, to a switch.

    `links` holds one end of each link. Switch ports are numbered from 1, and a host's is 0.
    """

    hosts: tuple[Host, ...]
    switches: tuple[str, ...]
    links: tuple[Port, ...]
    domains: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @cached_property
    def host_by_name(self) -> Mapping[str, Host]:
        return {host.name: host for host in self.hosts}

    @cached_property
    def ports(self) -> Mapping[str, Mapping[int, Port]]:
        """Every node's ports, by number."""
        ports: dict[str, dict[int, Port]] = {
            node: {} for node in (*self.host_by_name, *self.switches)
        }
        for link in self.links:
            for port in (link, link.reverse()):
                ports[port.node][port.number] = port
        return ports

    def uplink(self, host: str) -> Port:
        """A host's only port, whose peer is its switch."""
        return self.ports[host][0]


def switch_ports(topology: Topology) -> list[Port]:
    return [port for name in topology.switches for _, port in sorted(topology.ports[name].items())]
