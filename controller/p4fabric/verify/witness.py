"""Turns a set of packets that fare badly into one that a user can send, and its path."""

from dataclasses import dataclass
from ipaddress import IPv4Address
from itertools import chain

from p4fabric.verify.network import Hop, Network
from p4fabric.verify.packets import Packet, Packets

_DYNAMIC_PORTS = range(49152, 65536)


@dataclass(frozen=True)
class Witness:
    """`path` begins with the host that sends it, or else the switch that bounces it.

    If `is_certain`, the switches' hashes take it.
    """

    src_ip: str
    dst_ip: str
    proto: int
    src_port: int | None
    dst_port: int | None
    path: tuple[str, ...]
    is_certain: bool


def find_witness(
    network: Network, switch: str, packets: Packets, last: tuple[int | None] | None = None
) -> Witness:
    """One of those that may arrive at the switch. `last` holds the port that it takes there."""
    sender, packets, hops = _approach(network, switch, packets)
    choices: list[tuple[str, int | None]] = [(hop.switch, hop.port) for hop in hops]
    return _steer(network, sender, packets, hops, [*choices, (switch, *last)] if last else choices)


def find_loop(network: Network, switch: str, packets: Packets) -> tuple[Witness, list[str]]:
    """Also the switches that it goes round."""
    sender, packets, hops = _approach(network, switch, packets)
    passed = [hop.switch for hop in hops]
    while switch not in passed:
        passed.append(switch)
        onward = (
            (h, packets & h.packets & network.endless[h.peer]) for h in network.hops_from[switch]
        )
        hop, packets = next(each for each in onward if each[1].satisfiable())
        hops.append(hop)
        switch = hop.peer
    witness = _steer(network, sender, packets, hops, [(hop.switch, hop.port) for hop in hops])
    return witness, passed[passed.index(switch) :]


def _approach(network: Network, switch: str, packets: Packets) -> tuple[str, Packets, list[Hop]]:
    """A host that can send some of them to the switch; those; and the hops on the way."""
    space, layers = network.space, network.approaches({switch: packets & network.space.real})
    starts = [
        (depth, name, host.name, there & network.origins[name])
        for depth, layer in enumerate(layers)
        for name, there in layer.items()
        for host in network.hosts_at.get(name, ())
    ]
    # Only where no honest packet will do is the source forged.
    honest = (
        (depth, name, sender, there & space.having(src=int(host.ip)) & ~network.addressed_to(host))
        for depth, name, sender, there in starts
        for host in [network.topology.host_by_name[sender]]
    )
    bounced = (
        (depth, name, name, there & network.origins[name])
        for depth, layer in enumerate(layers)
        for name, there in layer.items()
        if name in network.origins
    )
    ways = chain(honest, starts, bounced)
    depth, name, sender, packets = next(each for each in ways if each[3].satisfiable())
    hops = []
    for layer in reversed(layers[:depth]):
        onward = (
            (hop, packets & hop.packets & layer.get(hop.peer, space.none))
            for hop in network.hops_from[name]
        )
        hop, packets = next(each for each in onward if each[1].satisfiable())
        hops.append(hop)
        name = hop.peer
    return sender, packets, hops


def _steer(
    network: Network,
    sender: str,
    packets: Packets,
    hops: list[Hop],
    choices: list[tuple[str, int | None]],
) -> Witness:
    """Looks for a source port with which every hash makes these choices."""
    space, switches = network.space, network.switches
    if (to_hosts := packets & network.to_hosts).satisfiable():
        packets = to_hosts
    first = space.example(packets)

    def is_steered(packet: Packet) -> bool:
        chosen = (switches[name].would_choose(packet, port) for name, port in choices)
        return all(chosen) and space.contains(packets, packet)

    others = (first._replace(ports=port << 16 | first.ports & 0xFFFF) for port in _DYNAMIC_PORTS)
    is_hashed = all(switches[name].is_hashed for name, _ in choices)
    candidates = [first, *others] if first.has_ports else [first]
    steered = next(filter(is_steered, candidates), None) if is_hashed else None
    packet = steered or first
    src_port, dst_port = divmod(packet.ports, 1 << 16) if packet.has_ports else (None, None)
    is_host = sender in network.topology.host_by_name
    start = [sender, network.topology.uplink(sender).peer] if is_host else [sender]
    return Witness(
        str(IPv4Address(packet.src)),
        str(IPv4Address(packet.dst)),
        packet.proto,
        src_port,
        dst_port,
        path=(*start, *(hop.peer for hop in hops)),
        is_certain=steered is not None,
    )
