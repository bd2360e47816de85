"""What two snapshots of a fabric do differently: at each switch, and from end to end."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, permutations

from p4fabric.verify.network import BySwitch, Hop, Network
from p4fabric.verify.packets import Packets, PacketSpace
from p4fabric.verify.snapshot import Snapshot
from p4fabric.verify.witness import Witness, find_witness


@dataclass(frozen=True)
class Rerouting:
    """Packets for `hosts` had some next hops at a switch, and have others."""

    switch: str
    hosts: tuple[str, ...]
    before: tuple[str, ...]
    after: tuple[str, ...]


@dataclass(frozen=True)
class NewFate:
    """Some packets for `hosts` are delivered `always`, `sometimes` (by their path) or `never`."""

    hosts: tuple[str, ...]
    before: str
    after: str
    packet: Witness


@dataclass(frozen=True)
class Changes:
    reroutings: list[Rerouting]
    fates: list[NewFate]


def compare(before: Snapshot, after: Snapshot) -> Changes:
    """Switches are matched by name, and hosts by address."""
    space = PacketSpace()
    old, new = Network(space, before), Network(space, after)
    return Changes(list(_reroutings(old, new)), list(_new_fates(old, new)))


def _next_hops(network: Network) -> Mapping[str, Mapping[str, Packets]]:
    found: defaultdict[str, defaultdict[str, Packets]] = defaultdict(
        lambda: defaultdict(lambda: network.space.none)
    )
    hops = (
        hop for each in network.hops_from.values() for hop in sorted(each, key=lambda h: h.port)
    )
    deliveries = (Hop(d.switch, d.port, d.host.name, d.packets) for d in network.deliveries)
    for switch, _, peer, packets in chain(hops, deliveries):
        # Any label has a way, but only some are in use.
        in_use = packets & network.arriving[switch] if network.has_labels else packets
        found[switch][peer] |= network.space.however_labelled(in_use)
    return found


def _reroutings(old: Network, new: Network) -> Iterator[Rerouting]:
    """Of the packets that both ACLs permit."""
    space, all_before, all_after = new.space, _next_hops(old), _next_hops(new)
    for name in filter(old.switches.__contains__, new.switches):
        before, after = all_before[name], all_after[name]
        moved = space.union(before[peer] ^ after[peer] for peer in {*before, *after})
        moved &= old.switches[name].permitted & new.switches[name].permitted & new.to_hosts
        while moved.satisfiable():
            packet, alike, peers = space.example(moved), moved, []
            for side in (before, after):
                peers.append(tuple(p for p in side if space.contains(side[p], packet)))
                for peer, packets in side.items():
                    alike &= packets if peer in peers[-1] else ~packets
            yield Rerouting(name, _hosts_in(new, alike), *peers)
            moved &= ~alike


def _hosts_in(network: Network, packets: Packets) -> tuple[str, ...]:
    hosts = network.topology.hosts
    return tuple(h.name for h in hosts if (packets & network.addressed_to(h)).satisfiable())


def _fates(network: Network) -> dict[str, BySwitch]:
    """Of the packets that hosts hand to each switch."""
    space = network.space
    arrive: defaultdict[str, Packets] = defaultdict(lambda: space.none)
    fail = {
        name: network.endless[name] | ~network.switches[name].permitted
        if name in network.switches
        else space.any
        for name in network.topology.switches
    }
    for switch, _, host, packets, has_its_mac in network.deliveries:
        own = network.addressed_to(host) if has_its_mac else space.none
        arrive[switch] |= packets & own
        fail[switch] |= packets & ~own
    for (switch, _), packets in network.lost.items():
        fail[switch] |= packets
    for hop in network.refused:
        fail[hop.switch] |= hop.packets
    for host in network.shut_out:
        fail[network.topology.uplink(host.name).peer] |= space.having(src=int(host.ip))
    may_arrive, may_fail = (
        {
            name: space.however_labelled(led[name] & network.origins[name])
            for name in network.hosts_at
        }
        for led in map(network.leading_to, (arrive, fail))
    )
    return {
        "always": {name: ~may_fail[name] for name in network.hosts_at},
        "sometimes": {name: may_arrive[name] & may_fail[name] for name in network.hosts_at},
        "never": {name: ~may_arrive[name] for name in network.hosts_at},
    }


def _new_fates(old: Network, new: Network) -> Iterator[NewFate]:
    before, after = _fates(old), _fates(new)
    leaves = [name for name in new.hosts_at if name in old.hosts_at]
    for was, now in permutations(before, 2):
        changed = {name: before[was][name] & after[now][name] & new.space.real for name in leaves}
        if leaf := next((name for name in leaves if changed[name].satisfiable()), None):
            hosts = _hosts_in(new, new.space.union(changed.values()))
            yield NewFate(hosts, was, now, find_witness(new, leaf, changed[leaf]))
