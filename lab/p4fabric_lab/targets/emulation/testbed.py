"""Mininet's nodes and veths, set up so that what a host sends is what a wire would carry."""

import ctypes
import os
import resource
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mininet.link import Link
from mininet.net import Mininet
from mininet.node import Switch

from p4fabric.topology import Host, Port, Topology
from p4fabric_lab.errors import RunError

HOST_MTU = 1500
# Room for the headers that switches add to a full-size packet.
FABRIC_MTU = 2400

_MAX_INTERFACE_NAME = 15
_CLONE_NEWNET = 0x40000000
# With these on, a host leaves checksums unfilled and hands over frames of up to 64 KB.
_NO_OFFLOADS = "rx off tx off tso off gso off gro off"
_NO_IPV6 = "sysctl -qew net.ipv6.conf.default.disable_ipv6=1"
# One fixed neighbour each: learned ones count against a limit that all namespaces share.
_GATEWAY, _GATEWAY_MAC = "169.254.0.1", "02:00:00:00:00:00"
_BURST_REAL_S = 0.001
_UNREACHABLE_REAL_BPS = 10**10


class _Cable(Link):
    def makeIntfPair(self, *_: object, **__: object) -> None:  # noqa: N802
        """The testbed has made the interfaces already."""


class Testbed:
    """Use it only in namespaces of its own, whose end is its only clean-up."""

    def __init__(self, topology: Topology) -> None:
        # Or Mininet would change limits of the whole machine, for good.
        Mininet.inited = True
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        self._topology = topology
        self._numbers = {node: number for number, node in enumerate(topology.ports)}
        self.net = Mininet(controller=None, switch=Switch, build=False)
        # BMv2 looks for its interfaces in /sys, which would still show the machine's.
        _run("mount -t sysfs sysfs /sys", "ip link set lo up", _NO_IPV6)
        for name in topology.switches:
            self.net.addSwitch(name, dpid=f"{self._numbers[name]:x}")
        for host in topology.hosts:
            self.net.addHost(host.name)
            with self.inside(host.name):
                _run("ip link set lo up", _NO_IPV6)

    def interface(self, port: Port) -> str:
        name = f"{port.node}-eth{port.number}"
        if len(name) > _MAX_INTERFACE_NAME:
            return f"n{self._numbers[port.node]}_eth{port.number}"
        return name

    def wire_end(self, port: Port) -> str:
        """The other end of a port's veth, if its link is `split`."""
        return f"wire{self._numbers[port.node]}_{port.number}"

    @contextmanager
    def inside(self, node: str) -> Iterator[None]:
        """Sockets and processes that this thread makes meanwhile are in the node's network."""
        with Path("/proc/thread-self/ns/net").open() as ours:
            with Path(f"/proc/{self.net[node].pid}/ns/net").open() as theirs:
                _enter(theirs.fileno())
            try:
                yield
            finally:
                _enter(ours.fileno())

    def cable(self, link: Port) -> None:
        """One veth pair."""
        ends = link, link.reverse()
        _run(f"ip link add {self._describe(ends[0])} type veth peer {self._describe(ends[1])}")
        self._plug_in(link)

    def split(self, link: Port) -> None:
        """A veth pair from each end, with a gap between their `wire_end`s for the engine."""
        for port in (link, link.reverse()):
            wire = self.wire_end(port)
            _run(f"ip link add {self._describe(port)} type veth peer name {wire} mtu {FABRIC_MTU}")
            _bring_up(wire)
        self._plug_in(link)

    def add_ticker_port(self, switch: str) -> tuple[str, str]:
        """A veth pair that is no link of the topology: the switch's end, and the ticker's."""
        ends = f"tick{self._numbers[switch]}_in", f"tick{self._numbers[switch]}"
        _run(f"ip link add {ends[0]} up type veth peer {ends[1]}", f"ip link set {ends[1]} up")
        return ends

    def give_address(self, host: Host, real_rate_bps: float) -> None:
        """Hand the host to Linux. Without an address, its kernel answers nothing."""
        name = self.interface(self._topology.uplink(host.name))
        with self.inside(host.name):
            _run(
                f"ip address add {host.ip}/32 dev {name}",
                f"ip neighbour add {_GATEWAY} lladdr {_GATEWAY_MAC} dev {name}",
                f"ip route add default via {_GATEWAY} dev {name} onlink",
            )
            # A sender must feel its own link's rate, and not lose what is over it.
            if real_rate_bps < _UNREACHABLE_REAL_BPS:
                burst_bytes = 2 * HOST_MTU + round(real_rate_bps / 8 * _BURST_REAL_S)
                _run(
                    f"tc qdisc add dev {name} root tbf rate {max(8, round(real_rate_bps))}bit "
                    f"burst {burst_bytes} limit {1000 * HOST_MTU + burst_bytes}"
                )
        interface = self.net[host.name].defaultIntf()
        interface.ip, interface.prefixLen = str(host.ip), 32

    def _describe(self, port: Port) -> str:
        host = self._topology.host_by_name.get(port.node)
        if not host:
            return f"name {self.interface(port)} mtu {FABRIC_MTU}"
        place = f"netns {self.net[host.name].pid}"
        return f"name {self.interface(port)} mtu {HOST_MTU} address {_mac(host)} {place}"

    def _plug_in(self, link: Port) -> None:
        ends = link, link.reverse()
        for port in ends:
            with self.inside(port.node):
                _bring_up(self.interface(port))
        macs = [_mac(h) if (h := self._topology.host_by_name.get(p.node)) else None for p in ends]
        self.net.addLink(
            *(link.node, link.peer, link.number, link.peer_number),
            cls=_Cable,
            intfName1=self.interface(ends[0]),
            intfName2=self.interface(ends[1]),
            addr1=macs[0],
            addr2=macs[1],
            up=None,
        )


def _mac(host: Host) -> str:
    return host.mac.to_bytes(6).hex(":")


def _bring_up(interface: str) -> None:
    _run(f"ethtool -K {interface} {_NO_OFFLOADS}", f"ip link set dev {interface} up")


def _enter(namespace: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(namespace, _CLONE_NEWNET):
        raise RunError(f"cannot enter a host's namespace: {os.strerror(ctypes.get_errno())}")


def _run(*commands: str) -> None:
    """Names of nodes hold no spaces, and no shell is involved."""
    for command in commands:
        done = subprocess.run(command.split(), capture_output=True, text=True)
        if done.returncode:
            raise RunError(f"`{command}` failed: {done.stderr.strip()}")
