"""Holds a fabric to one switch that has its ACL, and sends each other packet to its host alone."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

from p4fabric.acl import AclRule, acl_entries
from p4fabric.entries import Ternary
from p4fabric.verify.forwarding import permitted_by
from p4fabric.verify.network import Network
from p4fabric.verify.packets import Packets, PacketSpace
from p4fabric.verify.snapshot import Row, Snapshot
from p4fabric.verify.witness import Witness, find_loop, find_witness

MOST_WITNESSES = 20


@dataclass(frozen=True)
class Violation:
    """`kind` is loop, blackhole, refusal, acl_leak, acl_block, misdelivery or unread."""

    kind: str
    place: str
    packet: Witness


@dataclass(frozen=True)
class Verdict:
    """It is proved if `count` is 0. Only the first violations are spelt out."""

    count: int
    violations: list[Violation]


def verify(snapshot: Snapshot) -> Verdict:
    space = PacketSpace()
    network = Network(space, snapshot)
    loops = list(islice(_loops(network), MOST_WITNESSES))
    others = list(_faults(network, _policy(space, snapshot.acl)))
    spelt_out = [*loops, *(spell() for spell in others[: MOST_WITNESSES - len(loops)])]
    return Verdict(len(loops) + len(others), spelt_out)


def _policy(space: PacketSpace, acl: Sequence[AclRule]) -> Packets:
    rows = (
        Row(
            each.action,
            match={name: value for name, value in each.match or () if isinstance(value, Ternary)},
            rank=each.priority,
        )
        for each in acl_entries(acl)
    )
    return permitted_by(space, rows)


def _loops(network: Network) -> Iterator[Violation]:
    """One for each cycle, but for cycles that trap only what an earlier one does."""
    explained = network.space.none
    for name, origin in network.origins.items():
        while (packets := network.endless[name] & origin & ~explained).satisfiable():
            witness, cycle = find_loop(network, name, packets)
            trapped = network.space.any
            for switch, peer in zip(cycle, [*cycle[1:], cycle[0]], strict=True):
                hops = network.hops_from[switch]
                trapped &= network.space.union(hop.packets for hop in hops if hop.peer == peer)
            explained |= trapped
            yield Violation("loop", "->".join([*cycle, cycle[0]]), witness)


def _faults(network: Network, policy: Packets) -> Iterator[Callable[[], Violation]]:
    def spell(
        kind: str, place: str, switch: str, packets: Packets, last: tuple[int | None] | None
    ) -> Violation:
        return Violation(kind, place, find_witness(network, switch, packets, last))

    for kind, place, switch, packets, last in _suspects(network, policy):
        if (packets & network.arriving[switch]).satisfiable():
            yield partial(spell, kind, place, switch, packets, last)


def _suspects(
    network: Network, policy: Packets
) -> Iterator[tuple[str, str, str, Packets, tuple[int | None] | None]]:
    """What would be a fault at each switch, if it could get there."""
    wanted = policy & network.to_hosts
    for switch, port, host, packets, has_its_mac in network.deliveries:
        own = network.addressed_to(host) if has_its_mac else network.space.none
        place = f"{switch}->{host.name}"
        yield "acl_leak", place, switch, packets & ~policy, (port,)
        yield "misdelivery", place, switch, packets & ~own, (port,)
    for (switch, dead_port), packets in network.lost.items():
        yield "blackhole", switch, switch, packets & wanted, (dead_port,)
    for switch, port, peer, packets in network.refused:
        yield "refusal", f"{switch}->{peer}", switch, packets & wanted, (port,)
    for host in network.shut_out:
        switch = network.topology.uplink(host.name).peer
        sent = wanted & network.space.having(src=int(host.ip))
        yield "refusal", f"{host.name}->{switch}", switch, sent, None
    for switch in network.topology.switches:
        if switch in network.switches:
            yield "acl_block", switch, switch, wanted & ~network.switches[switch].permitted, None
        else:
            yield "unread", switch, switch, network.space.any, None
