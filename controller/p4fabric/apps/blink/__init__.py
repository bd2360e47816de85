"""Tells each switch's Blink what to watch and which backups it has."""

import asyncio
from collections.abc import Iterator, Mapping
from functools import partial

import pyarrow as pa

from p4fabric.app import App, Fabric, first_of
from p4fabric.apps.blink.probes import RouteProber, probe_entries
from p4fabric.apps.blink.verdicts import REROUTES, WINDOW_BINS, Verdicts
from p4fabric.blink.prefixes import WatchedPrefix
from p4fabric.entries import Entry, Match, default_entry, entry
from p4fabric.features.blink import BlinkSettings
from p4fabric.paths import leaf_prefixes
from p4fabric.routing.ways import WayFinder, Ways, members
from p4fabric.switch import Switch
from p4fabric.topology import Port, Topology

# The paper's window is ten bins of 80 ms, for a time-out of 200 ms, and it holds for minutes.
_BIN_TIMEOUTS, _HOLD_TIMEOUTS = 0.4, 600
_MOST_HOLD_BINS = 2**31


class Blink(App):
    tables: Mapping[str, pa.Schema] = {"reroutes": REROUTES}

    def __init__(self, settings: BlinkSettings, topology: Topology) -> None:
        self._settings, self._watched = settings, settings.watched(topology)
        self._hold_ns = settings.hold or _HOLD_TIMEOUTS * settings.timeout
        self._bin_ns = _BIN_TIMEOUTS * settings.timeout
        self._leaves = list(leaf_prefixes(topology))
        self._finder = WayFinder(topology, self._leaves)
        self._down: frozenset[Port] = frozenset()  # when it was installed
        self._ways: Mapping[str, Ways] = {}
        self._is_stale = {name: asyncio.Event() for name in self._watched}
        self._reports: dict[str, asyncio.Queue[tuple[int, ...]]] = {}

    async def install(self, fabric: Fabric) -> None:
        async def install(switch: Switch) -> None:
            await switch.install("blink probes", probe_entries(fabric.topology, switch.name))
            if switch.name in self._watched:
                self._reports[switch.name] = await switch.subscribe("blink_report_t")
                await self._install_paths(switch)
                await switch.set_default(self._mode(switch))

        self._down = fabric.links.down
        self._ways = self._finder.find(self._down, ())
        await fabric.on_each_switch(install)

    async def serve(self, fabric: Fabric) -> None:
        prober = RouteProber(fabric)

        async def attend(switch: Switch) -> None:
            if watched := self._watched.get(switch.name):
                verdicts = Verdicts(
                    fabric, switch, watched, prober, bin_ns=self._bin_ns, hold_ns=self._hold_ns
                )
                await first_of(
                    self._follow(fabric, switch),
                    verdicts.follow(self._reports[switch.name]),
                    _mark_gaps(fabric, switch),
                )

        listeners = map(prober.listen, self._leaves)
        await asyncio.gather(self._replan(fabric), fabric.on_each_switch(attend), *listeners)

    def _mode(self, switch: Switch) -> Entry:
        bin_ns = self._bin_ns
        hold_bins = round(self._hold_ns / bin_ns)
        return default_entry(
            "blink.mode",
            "on",
            bin_rate=min(round(2**48 * switch.capabilities.clock_tick_ns / bin_ns), 2**48 - 1),
            hold=min(max(hold_bins, WINDOW_BINS), _MOST_HOLD_BINS),
            least_flows=self._settings.least_flows,
        )

    async def _replan(self, fabric: Fabric) -> None:
        """Backups are only ever next hops that routing uses, so they can make no loop."""
        async for down, detours in fabric.obstacles_after(self._down):
            before, self._ways = self._ways, self._finder.find(down, detours)
            for name, is_stale in self._is_stale.items():
                if self._ways[name] != before[name]:
                    is_stale.set()

    async def _follow(self, fabric: Fabric, switch: Switch) -> None:
        while await self._is_stale[switch.name].wait():
            await fabric.insist(switch, partial(self._install_paths, switch))

    async def _install_paths(self, switch: Switch) -> None:
        self._is_stale[switch.name].clear()
        groups = self._finder.groups(switch.name, self._ways[switch.name])
        routed = {self._leaves[n]: ports for ports, ids in groups.items() for n in members(ids)}
        entries = [
            each
            for watched in self._watched[switch.name]
            for each in _entries(watched, routed.get(watched.leaf, ()))
        ]
        await switch.install("blink", entries)


async def _mark_gaps(fabric: Fabric, switch: Switch) -> None:
    """A switch reroutes without the controller, but reports each event only once."""
    while await switch.lost.wait():
        since_ns = fabric.now_ns()
        await switch.reachable.wait()
        fabric.mark_gap("reroutes", switch.name, since_ns, "unreachable")


def _entries(watched: WatchedPrefix, routed_ports: tuple[int, ...]) -> Iterator[Entry]:
    ports = {hop: p.number for hop, p in enumerate(watched.next_hops) if p.number in routed_ports}
    if len(ports) < 2:
        return
    shared = {
        "first_path": watched.first_path,
        "last": len(watched.next_hops) - 1,
        "hops": sum(1 << hop for hop in ports),
    }
    for hop, port in ports.items():
        choice = {"prefix": watched.first_path, "choice": 1 << hop}
        yield entry("blink.backups", choice, "divert", port=port, hop=hop)
        path: dict[str, Match] = {"port": port, "dst": watched.prefix}
        yield entry("blink.paths", path, "watch", hop=hop, **shared)
