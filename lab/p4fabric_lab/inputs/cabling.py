"""Builds a `Topology` one node and link at a time, and refuses what no fabric could run.

Every source of topologies goes through here, so the rules and the addressing exist once.
"""

from collections import Counter
from collections.abc import Mapping
from ipaddress import IPv4Address

from p4fabric.topology import MAX_PORT, Host, Port, Topology
from p4fabric_lab.errors import suggest
from p4fabric_lab.inputs.place import Place
from p4fabric_lab.limits import MAX_HOSTS, MAX_LINK_RATES, MAX_LINKS, MAX_SWITCHES

_NETWORK = IPv4Address("10.0.0.0")
_LOCALLY_ADMINISTERED_MAC = 0x02 << 40


def check_size(
    hosts: int, switches: int, links: int, place: Place, max_switches: int = MAX_SWITCHES
) -> None:
    for count, limit, things in (
        (hosts, MAX_HOSTS, "hosts"),
        (switches, max_switches, "switches"),
        (links, MAX_LINKS, "links"),
    ):
        if count > limit:
            raise place.error(f"{count:,} {things} are over the limit of {limit:,}")
        if count < 1:
            raise place.error(f"the topology has no {things}")


class Cabling:
    def __init__(self) -> None:
        self._declared_at: dict[str, Place] = {}
        self._hosts: dict[str, Host | None] = {}
        self._switches: list[str] = []
        self._peers: dict[str, dict[int, str]] = {}
        self._links: dict[frozenset[str], Port] = {}
        self._rates_bps: set[int] = set()
        self._domains: dict[str, tuple[str, ...]] = {}

    def add_host(self, name: str, place: Place, addressed: Host | None = None) -> None:
        self._declare(name, place)
        self._hosts[name] = addressed

    def add_switch(self, name: str, place: Place) -> None:
        self._declare(name, place)
        self._switches.append(name)

    def add_link(
        self,
        ends: tuple[str, str],
        rate_bps: int,
        delay_ns: int,
        place: Place,
        numbers: tuple[int | None, int | None] = (None, None),
    ) -> None:
        """A port without a number takes the switch's next one."""
        node, peer = ends
        for end in ends:
            self._require(end, place)
        if node == peer:
            raise place.error(f"the link joins {node} to itself")
        if node in self._hosts and peer in self._hosts:
            raise place.error(f"{node} and {peer} are both hosts; a host's link goes to a switch")
        if frozenset(ends) in self._links:
            raise place.error(
                f"{node} and {peer} are already linked; parallel links are not supported, "
                "so give one link their total rate"
            )
        self._rates_bps.add(rate_bps)
        if len(self._rates_bps) > MAX_LINK_RATES:
            raise place.error(f"a topology is limited to {MAX_LINK_RATES} different link rates")
        number = self._plug(node, numbers[0], peer, place)
        peer_number = self._plug(peer, numbers[1], node, place)
        self._links[frozenset(ends)] = Port(node, number, peer, peer_number, rate_bps, delay_ns)

    def add_domain(self, name: str, members: list[str], place: Place) -> None:
        for member in members:
            self._require(member, place)
        self._domains[name] = tuple(members)

    def finish(self) -> Topology:
        self._check_connected()
        return Topology(
            self._address_hosts(), tuple(self._switches), tuple(self._links.values()), self._domains
        )

    def _declare(self, name: str, place: Place) -> None:
        if name in self._peers:
            raise place.error(f"the name {name} is used twice")
        self._declared_at[name] = place
        self._peers[name] = {}

    def _require(self, name: str, place: Place) -> None:
        if name not in self._peers:
            raise place.error(f"unknown node {name!r}; {suggest(name, self._peers)}")

    def _plug(self, node: str, number: int | None, peer: str, place: Place) -> int:
        peers = self._peers[node]
        if node in self._hosts:
            if peers:
                raise place.error(f"{node} is already linked to {peers[0]}; a host has one link")
            number = 0
        else:
            number = max(peers, default=0) + 1 if number is None else number
            if not 1 <= number <= MAX_PORT:
                raise place.error(f"{node} needs port {number}; a switch has ports 1 to {MAX_PORT}")
            if number in peers:
                raise place.error(f"port {number} of {node} is already linked to {peers[number]}")
        peers[number] = peer
        return number

    def _check_connected(self) -> None:
        for node, peers in self._peers.items():
            if not peers:
                raise self._declared_at[node].error(f"{node} is not connected: it has no link")
        first = next(iter(self._hosts))
        reached, frontier = {first}, {first}
        while frontier:
            frontier = {peer for node in frontier for peer in self._peers[node].values()} - reached
            reached |= frontier
        for node in self._peers:
            if node not in reached:
                raise self._declared_at[node].error(f"{node} is not connected to {first}")

    def _address_hosts(self) -> tuple[Host, ...]:
        """Each leaf's hosts share a prefix, 10.0.1.0/24 and up, so that routes aggregate."""
        leaf_of: Mapping[str, str] = {host: self._peers[host][0] for host in self._hosts}
        sizes = Counter(leaf_of.values())
        block = 256 if max(sizes.values()) <= 254 else 512
        last_ip = {leaf: _NETWORK + block * number for number, leaf in enumerate(sizes, 1)}
        hosts = []
        for name, addressed in self._hosts.items():
            ip = last_ip[leaf_of[name]] = last_ip[leaf_of[name]] + 1
            hosts.append(addressed or Host(name, ip, _LOCALLY_ADMINISTERED_MAC | int(ip)))
        return tuple(hosts)
