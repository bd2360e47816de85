"""Shortest-path routing over all equal paths, around whatever is down."""

import asyncio
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial

from p4fabric.app import App, Fabric
from p4fabric.apps.balancing.balancer import Balancer, Groups
from p4fabric.entries import Entry, EntrySet, Prefix, entry
from p4fabric.paths import leaf_prefixes
from p4fabric.routing.detours import Detour
from p4fabric.routing.ways import Group, WayFinder, Ways, members
from p4fabric.salts import salt
from p4fabric.switch import Switch
from p4fabric.topology import Port, Topology

# When buckets cannot be shared out evenly, a port has at least this many, and at most one more
# than another.
_BUCKETS_PER_PORT = 16
_GROUP_IDS = 2**16
_ROUTES = "routing.routes"


def bucket_count(ports: int) -> int:
    return ports if ports.bit_count() == 1 else 1 << (ports * _BUCKETS_PER_PORT).bit_length()


@lru_cache(64)
def _buckets(ports: Group, group_id: int) -> EntrySet:
    """A failure makes many switches want the same group."""
    return EntrySet(
        entry(
            "routing.buckets",
            {"group": group_id, "bucket": bucket},
            "to_switch",
            port=ports[bucket % len(ports)],
        )
        for bucket in range(bucket_count(len(ports)))
    )


@dataclass
class _State:
    """Of one switch. `routed` is None unless the last write of its routes is known to be done."""

    ways: Ways = field(default_factory=list)
    is_stale: asyncio.Event = field(default_factory=asyncio.Event)
    group_ids: dict[Group, int] = field(default_factory=dict)
    routed: Mapping[Group, int] | None = None

    def id_of(self, ports: Group) -> int:
        """It follows from the ports, so that the next controller wants the same entries."""
        if ports not in self.group_ids:
            group_id = salt("group", str(ports)) % _GROUP_IDS
            while group_id in self.group_ids.values():
                group_id = (group_id + 1) % _GROUP_IDS
            self.group_ids[ports] = group_id
        return self.group_ids[ports]


class Routing(App):
    def __init__(self, topology: Topology, balancer: Balancer | None = None) -> None:
        self._topology, self._balancer = topology, balancer
        self._weighed: Mapping[str, Groups] = {}
        prefixes = leaf_prefixes(topology)
        self._matches = [[(("dst", prefix),) for prefix in each] for each in prefixes.values()]
        self._finder = WayFinder(topology, list(prefixes))
        self._leaves, self._intact = prefixes.keys(), self._finder.find(frozenset(), ())
        self._states = {name: _State() for name in topology.switches}
        self._down: frozenset[Port] = frozenset()  # when it was installed

    async def install(self, fabric: Fabric) -> None:
        self._down = fabric.links.down
        for name, ways in self._plan(self._down, ()).items():
            self._states[name].ways = ways
        await fabric.on_each_switch(self._route)

    async def serve(self, fabric: Fabric) -> None:
        async def follow(switch: Switch) -> None:
            while await self._states[switch.name].is_stale.wait():
                await fabric.insist(switch, partial(self._route, switch))

        await asyncio.gather(self._replan(fabric), fabric.on_each_switch(follow))

    async def _replan(self, fabric: Fabric) -> None:
        """Only the switches whose ways or weights change are woken."""
        async for down, detours in fabric.obstacles_after(self._down):
            weighed = self._weighed
            for name, ways in self._plan(down, detours).items():
                state = self._states[name]
                has_news = self._balancer and self._balancer.has_news_for(name)
                if ways != state.ways or weighed.get(name) != self._weighed.get(name) or has_news:
                    state.ways = ways
                    state.is_stale.set()

    def _plan(self, down: frozenset[Port], detours: tuple[Detour, ...]) -> dict[str, Ways]:
        """A switch that no packet can reach keeps its usual routes, ready for its return."""
        found = self._finder.find(down, detours) if down or detours else self._intact
        plan = {
            name: ways if any(ways) or name in self._leaves else self._intact[name]
            for name, ways in found.items()
        }
        if self._balancer:
            groups = {name: self._finder.groups(name, ways) for name, ways in plan.items()}
            self._weighed = self._balancer.weigh(groups)
        return plan

    async def _route(self, switch: Switch) -> None:
        """Groups are made before any route uses them, and removed after the last has left."""
        state = self._states[switch.name]
        state.is_stale.clear()
        groups = self._weighed.get(switch.name) or self._finder.groups(switch.name, state.ways)
        routed, state.routed = state.routed, None
        new: dict[Hashable, EntrySet] = {
            ("group", ports): _buckets(ports, state.id_of(ports))
            for ports in groups
            if len(ports) > 1 and not (routed and ports in routed)
        }
        if routed is None:
            for owner, buckets in new.items():
                await switch.install(owner, buckets)
            routes = [*self._host_routes(switch.name), *self._leaf_routes(switch.name, groups)]
            await switch.install("routes", routes)
        else:
            moved = {ports: leaves & ~routed.get(ports, 0) for ports, leaves in groups.items()}
            cut_off = ~sum(groups.values())
            gone = {ports: leaves & cut_off for ports, leaves in routed.items()}
            routes_of = partial(self._leaf_routes, switch.name)
            await switch.amend("routes", routes_of(moved), routes_of(gone), first=new)
        for ports in [ports for ports in state.group_ids if ports not in groups]:
            await switch.install(("group", ports), ())
            del state.group_ids[ports]
        if self._balancer:
            entries = self._balancer.route_entries(switch.name, groups, state.group_ids)
            await switch.install("balanced routes", entries)
        state.routed = groups

    def _host_routes(self, switch: str) -> Iterator[Entry]:
        for port in self._topology.ports[switch].values():
            if host := self._topology.host_by_name.get(port.peer):
                address = Prefix(int(host.ip), 32)
                yield entry(_ROUTES, {"dst": address}, "to_host", port=port.number, mac=host.mac)

    def _leaf_routes(self, switch: str, groups: Mapping[Group, int]) -> Iterator[Entry]:
        for ports, leaves in groups.items():
            if not leaves:
                continue
            action, params = "to_switch", {"port": ports[0]}
            if len(ports) > 1:
                action, params = "to_group", {"id": self._states[switch].id_of(ports)}
                params |= {
                    "mask": bucket_count(len(ports)) - 1,
                    "switch_salt": salt("routing", switch),
                }
            arguments = tuple(params.items())
            for leaf in members(leaves):
                for match in self._matches[leaf]:
                    yield Entry(_ROUTES, match, 0, action, arguments)
