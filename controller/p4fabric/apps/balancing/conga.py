"""Sets CONGA up. An uplink's number is its place among the ports that lead to a leaf."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from p4fabric.apps.balancing.balancer import Balancer, Groups
from p4fabric.balancing.blocks import meter_decay
from p4fabric.entries import Entry, Match, Range, default_entry, entry
from p4fabric.features.load_balancer import CONGA_UPLINKS
from p4fabric.routing.ways import Group, members
from p4fabric.switch import Switch

_TAU_NS, _AGING_NS = 160_000, 10_000_000
# The tables' units and limits, as in p4src/balancing/conga.p4.
_LEVEL_UNIT_BYTES, _LEVEL_UNITS = 256, 2**20
_MAX_AGE_TICKS = 2**31


class Conga(Balancer):
    @cached_property
    def _leaf_ids(self) -> dict[str, int]:
        return {leaf: index for index, leaf in enumerate(self._prefixes)}

    @cached_property
    def _tau_ns(self) -> float:
        return self._settings.tau or _TAU_NS * self._stretch

    def _modes(self, switch: Switch) -> Iterable[Entry]:
        tick_ns = switch.capabilities.clock_tick_ns
        yield default_entry("conga_meter.mode", "on", decay=meter_decay(self._tau_ns, tick_ns))
        if switch.name in self._leaf_ids:
            aging_ns = self._settings.aging or _AGING_NS * self._stretch
            age = min(round(aging_ns / tick_ns), _MAX_AGE_TICKS)
            yield default_entry("conga.mode", "on", leaf=self._leaf_ids[switch.name], age=age)
            yield default_entry("balancer.mode", "steer_flowlets", gap=self._gap(switch))

    def _fixed_entries(self, switch: Switch) -> Iterable[Entry]:
        for port in self._graph[switch.name]:
            yield from self._levels(port.number, port.rate_bps)
        if switch.name not in self._leaf_ids:
            return
        for number, port in self._topology.ports[switch.name].items():
            side = "from_host" if port.peer in self._topology.host_by_name else "from_fabric"
            yield entry("conga.sides", {"port": number}, side)
        for leaf, prefixes in self._prefixes.items():
            mask = (1 << (len(self._graph[leaf]) - 1).bit_length()) - 1
            remote = {"leaf": self._leaf_ids[leaf], "uplink_mask": mask}
            action, params = ("local", {}) if leaf == switch.name else ("remote", remote)
            for prefix in prefixes:
                yield entry("conga.leaves", {"dst": prefix}, action, **params)

    def _levels(self, port: int, rate_bps: int) -> Iterator[Entry]:
        """A level is an equal share of the link's rate, and the last has no end."""
        levels = self._settings.levels
        step = rate_bps / 8e9 * self._tau_ns / levels / _LEVEL_UNIT_BYTES
        starts = [min(round(level * step), _LEVEL_UNITS) for level in range(levels)]
        for level, (start, end) in enumerate(zip(starts, [*starts[1:], _LEVEL_UNITS], strict=True)):
            if level and start < end:
                match: dict[str, Match] = {"port": port, "recent": Range(start, end - 1)}
                yield entry("conga_meter.levels", match, "raise_to", priority=1, level=level)

    def route_entries(self, switch: str, groups: Groups, ids: Mapping[Group, int]) -> list[Entry]:
        entries = []
        for ports, leaves in groups.items() if switch in self._leaf_ids else ():
            for leaf in members(leaves):
                for route in range(CONGA_UPLINKS):
                    uplink = route % len(ports)
                    match, way = {"leaf": leaf, "route": route}, ports[uplink]
                    entries.append(entry("conga.uplinks", match, "send", port=way, uplink=uplink))
                for uplink in range(len(ports)):
                    match = {"leaf": leaf, "uplink": uplink}
                    entries.append(entry("conga.echoes", match, "heed", uplink=uplink))
        return entries
