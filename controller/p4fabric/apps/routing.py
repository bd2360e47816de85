"""Shortest-path routing over all equal paths, around whatever is down."""

import itertools
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache, partial
from typing import NamedTuple

from p4fabric.app import App, Fabric, first_of
from p4fabric.detours import Detour
from p4fabric.entries import Entry, Prefix, entry
from p4fabric.paths import leaf_prefixes, next_hops, switch_graph
from p4fabric.salts import salt
from p4fabric.switch import Switch
from p4fabric.topology import Port, Topology

Group = tuple[int, ...]  # port numbers

# When buckets cannot be shared out evenly, a port has at least this many, and at most one more
# than another.
_BUCKETS_PER_PORT = 16


class _Obstacles(NamedTuple):
    down: frozenset[Port] = frozenset()
    detours: tuple[Detour, ...] = ()


def bucket_count(ports: int) -> int:
    return ports if ports.bit_count() == 1 else 1 << (ports * _BUCKETS_PER_PORT).bit_length()


def _bucket_entries(groups: Mapping[Group, int]) -> Iterator[Entry]:
    for ports, group_id in groups.items():
        for bucket in range(bucket_count(len(ports))):
            match = {"group": group_id, "bucket": bucket}
            yield entry("routing.buckets", match, "to_switch", port=ports[bucket % len(ports)])


class Routing(App):
    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        self._prefixes = leaf_prefixes(topology)
        self._group_ids: dict[str, dict[Group, int]] = {name: {} for name in topology.switches}
        self._routes_without = lru_cache(1)(self._compute_routes)

    async def install(self, fabric: Fabric) -> None:
        await fabric.on_each_switch(partial(self._route, obstacles=_Obstacles()))

    async def serve(self, fabric: Fabric) -> None:
        async def reroute(switch: Switch) -> _Obstacles:
            obstacles = _Obstacles(fabric.links.down, fabric.detours.in_force)
            await self._route(switch, obstacles)
            return obstacles

        async def follow(switch: Switch) -> None:
            known = _Obstacles()
            while True:
                await first_of(
                    fabric.links.differs_from(known.down),
                    fabric.detours.differs_from(known.detours),
                )
                known = await fabric.insist(switch, partial(reroute, switch))

        await fabric.on_each_switch(follow)

    def _compute_routes(self, obstacles: _Obstacles) -> dict[str, dict[Prefix, Group]]:
        """A switch that a detour would cut off keeps its way, until that joins a clear one.

        If it must choose, it avoids a black hole, whose detour names its leaves, not a gray link.
        """
        graph_without = cache(partial(switch_graph, self._topology))
        routes: dict[str, dict[Prefix, Group]] = {name: {} for name in self._topology.switches}
        for leaf, prefixes in self._prefixes.items():
            hops = next_hops(graph_without(obstacles.down), leaf)
            detours = [each for each in obstacles.detours if each.applies_to(leaf)]
            for heeded in filter(None, ([each for each in detours if each.leaves], detours)):
                avoided = obstacles.down.union(*(each.ports for each in heeded))
                hops |= next_hops(graph_without(avoided), leaf)
            for switch, ports in hops.items():
                routes[switch] |= dict.fromkeys(prefixes, tuple(port.number for port in ports))
        return routes

    async def _route(self, switch: Switch, obstacles: _Obstacles) -> None:
        """Groups are made before any route uses them, and removed after the last has left."""
        routes = self._routes_without(obstacles)[switch.name]
        ids = self._group_ids[switch.name]
        taken = set(ids.values())
        free_ids = (group_id for group_id in itertools.count() if group_id not in taken)
        for group in routes.values():
            if len(group) > 1 and group not in ids:
                ids[group] = next(free_ids)
        await switch.install("groups", _bucket_entries(ids))
        await switch.install("routes", self._route_entries(switch.name, routes))
        for group in ids.keys() - routes.values():
            del ids[group]
        await switch.install("groups", _bucket_entries(ids))

    def _route_entries(self, switch: str, routes: Mapping[Prefix, Group]) -> Iterator[Entry]:
        route = partial(entry, "routing.routes")
        for port in self._topology.ports[switch].values():
            if host := self._topology.host_by_name.get(port.peer):
                address = Prefix(int(host.ip), 32)
                yield route({"dst": address}, "to_host", port=port.number, mac=host.mac)
        switch_salt = salt("routing", switch)
        for prefix, group in routes.items():
            if len(group) == 1:
                yield route({"dst": prefix}, "to_switch", port=group[0])
            else:
                yield route(
                    {"dst": prefix},
                    "to_group",
                    id=self._group_ids[switch][group],
                    mask=bucket_count(len(group)) - 1,
                    switch_salt=switch_salt,
                )
