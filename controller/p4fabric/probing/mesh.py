"""SIMON's probe mesh (Geng et al., NSDI 2019, section 2), and the queues on each of its paths."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from p4fabric.probing.datagrams import FRAME_BYTES, PROBE_PORT, UDP
from p4fabric.topology import Topology, switch_ports
from p4fabric.verify.forwarding import hashed_bucket
from p4fabric.verify.packets import Packet
from p4fabric.verify.snapshot import Row, Tables

ROUTING_TABLES = ("routing.routes", "routing.buckets")
_DYNAMIC_PORTS = 49152, 65536
_MOST_HOPS = 64


class Mesh(NamedTuple):
    """By probe. Hosts are indexes into `Topology.hosts`, and the port decides the path."""

    src: NDArray[np.int64]
    dst: NDArray[np.int64]
    src_port: NDArray[np.int64]

    def phases(self) -> NDArray[np.float64]:
        """About when in a round each leaves, from 0 to 1, if a host sends its own in turn."""
        order, counts = np.argsort(self.src, kind="stable"), np.bincount(self.src)
        turns = np.argsort(order) - (counts.cumsum() - counts)[self.src]
        phases: NDArray[np.float64] = (turns + 0.5) / counts[self.src]
        return phases


class MeshPaths(NamedTuple):
    queues: sparse.csc_array  # whether each probe passes each of `switch_ports`
    idle_delay_ns: NDArray[np.float64]  # NaN if its path is not known


def draw_mesh(hosts: int, peers: int, random: np.random.Generator) -> Mesh:
    """Each host probes `peers` others, which probe it too. If there are too few, they repeat."""
    src = np.repeat(np.arange(hosts), peers)
    others = [random.choice(hosts - 1, min(peers, hosts - 1), False) for _ in range(hosts)]
    dst = (src + 1 + np.concatenate([np.resize(each, peers) for each in others])) % hosts
    pairs = random.permutation(np.concatenate([[src, dst], [dst, src]], 1), axis=1)
    return Mesh(pairs[0], pairs[1], random.integers(*_DYNAMIC_PORTS, size=len(pairs[0])))


def trace_mesh(topology: Topology, mesh: Mesh, tables: Mapping[str, Tables]) -> MeshPaths:
    """Follows each probe through the `ROUTING_TABLES` that were read from the switches."""
    routers = {name: _Router(each) for name, each in tables.items()}
    numbers = {port: number for number, port in enumerate(switch_ports(topology))}
    passes: list[tuple[int, int]] = []
    idle_ns = np.full(len(mesh.src), np.nan)
    for probe, (src, dst, src_port) in enumerate(np.transpose(mesh).tolist()):
        sender, receiver = topology.hosts[src], topology.hosts[dst]
        packet = Packet(int(receiver.ip), int(sender.ip), UDP, 1, src_port << 16 | PROBE_PORT)
        path = [topology.uplink(sender.name)]
        while (here := path[-1].peer) in routers and len(path) < _MOST_HOPS:
            if (port := topology.ports[here].get(routers[here].port_for(packet))) is None:
                break
            path.append(port)
        if path[-1].peer == receiver.name:
            passes += [(probe, numbers[port]) for port in path[1:]]
            idle_ns[probe] = sum(p.delay_ns + FRAME_BYTES * 8e9 / p.rate_bps for p in path)
    places = np.array(passes, np.int32).reshape(-1, 2).T
    shape = len(idle_ns), len(numbers)
    return MeshPaths(sparse.csc_array((np.ones(len(passes), int), tuple(places)), shape), idle_ns)


class _Router:
    _NO_PORT = -1

    def __init__(self, tables: Tables) -> None:
        routes, buckets = ([r for r in tables.get(name, ()) if r.match] for name in ROUTING_TABLES)
        self._buckets = {(r.match["group"][0], r.match["bucket"][0]): r for r in buckets}
        self._by_mask: defaultdict[int, dict[int, Row]] = defaultdict(dict)  # the longest first
        for route in sorted(routes, key=lambda row: -row.rank):
            value, mask = route.match["dst"]
            self._by_mask[mask][value] = route

    def port_for(self, packet: Packet) -> int:
        matches = (routes.get(packet.dst & mask) for mask, routes in self._by_mask.items())
        row = next(filter(None, matches), None)
        if row and row.action == "to_group":
            row = self._buckets.get((row.params["id"], hashed_bucket(packet, row)))
        return row.params.get("port", self._NO_PORT) if row else self._NO_PORT
