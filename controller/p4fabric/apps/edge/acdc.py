"""Gives each edge AC/DC's classes of flows."""

from collections.abc import Iterator

from p4fabric.acl import rule_match
from p4fabric.app import App, Fabric
from p4fabric.apps.edge import SHARES, WHOLE
from p4fabric.entries import Entry, EntrySet, entry
from p4fabric.features.edge import AcdcClass, AcdcSettings
from p4fabric.switch import Switch
from p4fabric.topology import Topology


class Acdc(App):
    def __init__(self, settings: AcdcSettings) -> None:
        self._settings = settings

    async def install(self, fabric: Fabric) -> None:
        topology = fabric.topology
        edges = {topology.uplink(host.name).peer for host in topology.hosts}
        quotients = EntrySet(SHARES.quotient_entries("acdc.share", WHOLE))

        async def install(switch: Switch) -> None:
            if switch.name in edges:
                tick_ns = switch.capabilities.clock_tick_ns
                await switch.install("acdc's quotients", quotients)
                await switch.install("acdc", list(self._class_entries(topology, tick_ns)))

        await fabric.on_each_switch(install)

    def _class_entries(self, topology: Topology, tick_ns: float) -> Iterator[Entry]:
        classes = (*self._settings.classes, AcdcClass())
        rules = [(each, m.rule(topology, deny=False)) for each in classes for m in each.match]
        for priority, (each, rule) in enumerate(reversed(rules), 1):
            match = {k: v for k, v in rule_match(rule).items() if k in ("src", "dst", "ports")}
            if each.exempt:
                yield entry("acdc.classes", match, priority=priority)
                continue
            yield entry(
                "acdc.classes",
                match,
                "acdc.enforce",
                priority=priority,
                cut=round((1 - each.priority / 2) * WHOLE),
                most_window=each.max_window,
                rate=max(1, round(each.max_rate / 8e9 * tick_ns * 2**32)) if each.max_rate else 0,
            )
