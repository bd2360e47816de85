"""Which prefixes each switch's Blink watches, and where in its registers their paths lie."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from p4fabric.entries import Prefix
from p4fabric.paths import leaf_prefixes, next_hops, switch_graph
from p4fabric.topology import Port, Topology

MOST_PATHS, MOST_NEXT_HOPS = 512, 32  # as in p4src/blink/


class WatchedPrefix(NamedTuple):
    """`name` is a host's or its leaf's. Each next hop has a path, from `first_path` on."""

    name: str
    prefix: Prefix
    leaf: str
    next_hops: tuple[Port, ...]
    first_path: int


def watched_prefixes(
    topology: Topology, hosts: Collection[str] | None, *, by_host: bool
) -> dict[str, list[WatchedPrefix]]:
    """By switch, for those that have a choice of next hops. ValueError if one has no room."""
    graph = switch_graph(topology)
    watched: dict[str, list[WatchedPrefix]] = {}
    for leaf, prefixes in _prefixes_by_leaf(topology, hosts, by_host):
        for switch, ports in next_hops(graph, leaf).items():
            if len(ports) > MOST_NEXT_HOPS:
                raise ValueError(
                    f"{switch} has {len(ports)} next hops to {leaf}, "
                    f"and Blink tells {MOST_NEXT_HOPS} apart"
                )
            for name, prefix in prefixes if len(ports) > 1 else ():
                own = watched.setdefault(switch, [])
                first_path = own[-1].first_path + len(own[-1].next_hops) if own else 0
                if first_path + len(ports) > MOST_PATHS:
                    advice = "set `prefixes: leaves`, or " if by_host else ""
                    raise ValueError(
                        f"{switch} would watch over {MOST_PATHS} pairs of prefix and next hop; "
                        f"{advice}list the hosts that matter most in `destinations`"
                    )
                own.append(WatchedPrefix(name, prefix, leaf, ports, first_path))
    return watched


def _prefixes_by_leaf(
    topology: Topology, hosts: Collection[str] | None, by_host: bool
) -> Iterator[tuple[str, list[tuple[str, Prefix]]]]:
    for leaf, prefixes in leaf_prefixes(topology).items():
        peers = (topology.host_by_name.get(port.peer) for port in topology.ports[leaf].values())
        chosen = [host for host in peers if host and (hosts is None or host.name in hosts)]
        if chosen and by_host:
            yield leaf, [(host.name, Prefix(int(host.ip), 32)) for host in chosen]
        elif chosen:
            yield leaf, [(leaf, prefix) for prefix in prefixes]
