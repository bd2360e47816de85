"""Tells each switch's Blink what to watch and which backups it has, and records what it does."""

import asyncio
from collections.abc import Iterator, Mapping
from functools import partial
from ipaddress import IPv4Network
from typing import NamedTuple

import pyarrow as pa

from p4fabric.app import App, Fabric, first_of
from p4fabric.blink.prefixes import WatchedPrefix
from p4fabric.entries import Entry, Match, default_entry, entry
from p4fabric.features.blink import BlinkSettings
from p4fabric.paths import leaf_prefixes
from p4fabric.routing.ways import WayFinder, Ways, members
from p4fabric.switch import Switch
from p4fabric.topology import Port, Topology

# The paper's window is ten bins of 80 ms, for a time-out of 200 ms, and it holds for minutes.
_BIN_TIMEOUTS, _HOLD_TIMEOUTS = 0.4, 600
_LEAST_HOLD_BINS, _MOST_HOLD_BINS = 10, 2**31
_EVENTS = dict(enumerate(("reroute", "backup_works", "backup_failed", "return"), 1))


class _Report(NamedTuple):
    event: int
    prefix: int
    hop: int
    stalled_flows: int
    active_flows: int
    hops_left: int
    bin: int


class Blink(App):
    tables: Mapping[str, pa.Schema] = {
        "reroutes": pa.schema(
            [
                ("time_ns", pa.int64()),
                *((name, pa.string()) for name in ("switch", "dst", "prefix", "next_hop", "event")),
                ("stalled_flows", pa.int64()),
                ("active_flows", pa.int64()),
            ]
        )
    }

    def __init__(self, settings: BlinkSettings, topology: Topology) -> None:
        self._settings, self._watched = settings, settings.watched(topology)
        self._hold_ns = settings.hold or _HOLD_TIMEOUTS * settings.timeout
        self._leaves = list(leaf_prefixes(topology))
        self._finder = WayFinder(topology, self._leaves)
        self._down: frozenset[Port] = frozenset()  # when it was installed
        self._ways: Mapping[str, Ways] = {}
        self._is_stale = {name: asyncio.Event() for name in self._watched}
        self._reports: dict[str, asyncio.Queue[tuple[int, ...]]] = {}

    async def install(self, fabric: Fabric) -> None:
        async def install(switch: Switch) -> None:
            if switch.name in self._watched:
                self._reports[switch.name] = await switch.subscribe("blink_report_t")
                await self._install_paths(switch)
                await switch.set_default(self._mode(switch))

        self._down = fabric.links.down
        self._ways = self._finder.find(self._down, ())
        await fabric.on_each_switch(install)

    async def serve(self, fabric: Fabric) -> None:
        async def attend(switch: Switch) -> None:
            if switch.name in self._watched:
                jobs = self._follow, self._listen, _mark_gaps
                await first_of(*(job(fabric, switch) for job in jobs))

        await asyncio.gather(self._replan(fabric), fabric.on_each_switch(attend))

    def _mode(self, switch: Switch) -> Entry:
        settings = self._settings
        bin_ns = settings.timeout * _BIN_TIMEOUTS
        hold_bins = round(self._hold_ns / bin_ns)
        return default_entry(
            "blink.mode",
            "on",
            bin_rate=min(round(2**48 * switch.capabilities.clock_tick_ns / bin_ns), 2**48 - 1),
            hold=min(max(hold_bins, _LEAST_HOLD_BINS), _MOST_HOLD_BINS),
            least_flows=settings.least_flows,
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

    async def _listen(self, fabric: Fabric, switch: Switch) -> None:
        by_first_path = {each.first_path: each for each in self._watched[switch.name]}
        found_ns: dict[tuple[int, int, bool], int] = {}
        while True:
            report = _Report(*await self._reports[switch.name].get())
            watched = by_first_path.get(report.prefix)
            hops = 1 << report.hop | report.hops_left
            if report.event not in _EVENTS or not watched or hops >> len(watched.next_hops):
                switch.counts["malformed_digests"] += 1
                continue
            _add_row(fabric, watched, report)
            if _EVENTS[report.event] in ("reroute", "backup_failed"):
                # While no next hop works, the switch may try them all again and again.
                incident, now_ns = (
                    (report.prefix, report.hop, not report.hops_left),
                    fabric.now_ns(),
                )
                if incident not in found_ns or now_ns - found_ns[incident] >= self._hold_ns:
                    found_ns[incident] = now_ns
                    _add_finding(fabric, watched, report)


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


def _add_row(fabric: Fabric, watched: WatchedPrefix, report: _Report) -> None:
    event, port = _EVENTS[report.event], watched.next_hops[report.hop]
    of_hop = {
        "next_hop": port.peer,
        "stalled_flows": report.stalled_flows,
        "active_flows": report.active_flows,
    }
    fabric.recorder.add(
        "reroutes",
        time_ns=fabric.now_ns(),
        switch=port.node,
        dst=watched.name,
        prefix=str(IPv4Network(tuple(watched.prefix))),
        event=event,
        **(dict.fromkeys(of_hop) if event == "return" else of_hop),
    )


def _add_finding(fabric: Fabric, watched: WatchedPrefix, report: _Report) -> None:
    event, port = _EVENTS[report.event], watched.next_hops[report.hop]
    left = ", ".join(watched.next_hops[hop].peer for hop in members(report.hops_left))
    outcome = (
        f"so {port.node} moved that traffic to {left}"
        if left
        else f"and no next hop is left: the fault may be nearer {watched.name}, or on the way back"
    )
    fabric.recorder.add(
        "findings",
        time_ns=fabric.now_ns(),
        kind="reroute" if left else "no_backup",
        place=f"{port.node}->{port.peer}",
        detail=(
            f"{report.stalled_flows} of {report.active_flows} watched TCP flows from {port.node} "
            f"to {watched.name} kept retransmitting through "
            f"{'the backup ' if event == 'backup_failed' else ''}{port.peer}, {outcome}"
        ),
    )
