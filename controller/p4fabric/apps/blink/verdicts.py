"""Records what one switch's Blink does, and overrules it where probes show a next hop to work."""

import asyncio
from contextlib import suppress
from functools import partial
from ipaddress import IPv4Network
from typing import NamedTuple

import pyarrow as pa

from p4fabric.app import Fabric
from p4fabric.apps.blink.probes import RouteProber
from p4fabric.blink.prefixes import WatchedPrefix
from p4fabric.connection import SwitchUnreachableError
from p4fabric.entries import entry
from p4fabric.routing.ways import members
from p4fabric.switch import Switch

REROUTES = pa.schema(
    [
        ("time_ns", pa.int64()),
        *((name, pa.string()) for name in ("switch", "dst", "prefix", "next_hop", "event")),
        ("stalled_flows", pa.int64()),
        ("active_flows", pa.int64()),
    ]
)
WINDOW_BINS = 10  # as in p4src/blink/window.p4

_EVENTS = dict(enumerate(("reroute", "backup_works", "backup_failed", "return"), 1))
_TCP = 6


class _Report(NamedTuple):
    event: int
    prefix: int
    hop: int
    stalled_flows: int
    active_flows: int
    hops_left: int
    bin: int
    src_ip: int
    dst_ip: int
    ports: int


class Verdicts:
    def __init__(
        self,
        fabric: Fabric,
        switch: Switch,
        watched: list[WatchedPrefix],
        prober: RouteProber,
        *,
        bin_ns: float,
        hold_ns: int,
    ) -> None:
        self._fabric, self._switch, self._prober = fabric, switch, prober
        self._by_first_path = {each.first_path: each for each in watched}
        self._bin_ns, self._hold_ns = bin_ns, hold_ns
        self._found_ns: dict[tuple[str, int, str], int] = {}
        self._acquitted_ns: dict[int, dict[int, int]] = {}  # by prefix and next hop

    async def follow(self, samples: asyncio.Queue[tuple[int, ...]]) -> None:
        async with asyncio.TaskGroup() as hearings:
            while True:
                report = _Report(*await samples.get())
                watched = self._by_first_path.get(report.prefix)
                hops = 1 << report.hop | report.hops_left
                if report.event not in _EVENTS or not watched or hops >> len(watched.next_hops):
                    self._switch.counts["malformed_digests"] += 1
                    continue
                self._add_row(watched, report, _EVENTS[report.event])
                if _EVENTS[report.event] in ("reroute", "backup_failed"):
                    hearings.create_task(self._hear(watched, report))

    async def _hear(self, watched: WatchedPrefix, report: _Report) -> None:
        reported_ns, is_sound = self._fabric.now_ns(), False
        flow = report.src_ip, report.dst_ip, _TCP, *divmod(report.ports, 2**16)
        try:
            first_hop = watched.next_hops[report.hop]
            is_sound = await self._prober.gets_through(first_hop, watched.leaf, flow)
        finally:
            # If the controller stops first, the switch's verdict stands.
            self._add_finding(watched, report, reported_ns, is_sound)
        if is_sound:
            with suppress(SwitchUnreachableError):
                acquit = partial(self._acquit, report, reported_ns)
                await self._fabric.insist(self._switch, acquit)
                self._add_row(watched, report, "acquitted")

    async def _acquit(self, report: _Report, reported_ns: int) -> None:
        """For a window, in which the switch takes that next hop back and will not condemn it."""
        now_ns, acquitted_ns = self._fabric.now_ns(), self._acquitted_ns
        lately = acquitted_ns.setdefault(report.prefix, {})
        lately[report.hop] = now_ns
        since_ns = now_ns - WINDOW_BINS * self._bin_ns
        hops = sum(1 << hop for hop, time_ns in lately.items() if time_ns > since_ns)
        until = (report.bin + round((now_ns - reported_ns) / self._bin_ns) + WINDOW_BINS) % 2**32
        acquittal = entry(
            "blink.acquittals", {"prefix": report.prefix}, "acquit", hops=hops, until=until
        )
        await self._switch.install(("blink acquittal", report.prefix), [acquittal])

    def _add_row(self, watched: WatchedPrefix, report: _Report, event: str) -> None:
        of_hop = {
            "next_hop": watched.next_hops[report.hop].peer,
            "stalled_flows": report.stalled_flows,
            "active_flows": report.active_flows,
        }
        self._fabric.recorder.add(
            "reroutes",
            time_ns=self._fabric.now_ns(),
            switch=self._switch.name,
            dst=watched.name,
            prefix=str(IPv4Network(tuple(watched.prefix))),
            event=event,
            **(dict.fromkeys(of_hop) if event == "return" else of_hop),
        )

    def _add_finding(
        self, watched: WatchedPrefix, report: _Report, time_ns: int, is_sound: bool
    ) -> None:
        switch, peer, dst = self._switch.name, watched.next_hops[report.hop].peer, watched.name
        left = ", ".join(watched.next_hops[hop].peer for hop in members(report.hops_left))
        if is_sound:
            kind, place = "stalled_flows", switch
            outcome = (
                f"but probes get through: the cause is congestion, {dst} itself, or the way back"
            )
        elif left:
            kind, place = "reroute", f"{switch}->{peer}"
            outcome = f"so {switch} moved that traffic to {left}"
        else:
            kind, place = "no_backup", f"{switch}->{peer}"
            outcome = f"and no next hop is left: the fault may be nearer {dst}"
        # While flows stay stalled, the switch may try every next hop again and again.
        incident = kind, report.prefix, place
        if incident in self._found_ns and time_ns - self._found_ns[incident] < self._hold_ns:
            return
        self._found_ns[incident] = time_ns
        backup = "the backup " if _EVENTS[report.event] == "backup_failed" else ""
        detail = (
            f"{report.stalled_flows} of {report.active_flows} watched TCP flows from {switch} "
            f"to {dst} kept retransmitting through {backup}{peer}, {outcome}"
        )
        self._fabric.recorder.add(
            "findings", time_ns=time_ns, kind=kind, place=place, detail=detail
        )
