"""Sets the thresholds at each host's port, and makes one finding of each run of alarms."""

import asyncio
from collections.abc import Hashable, Iterator
from functools import cache, partial
from ipaddress import IPv4Address
from typing import NamedTuple

from p4fabric.app import App, Fabric
from p4fabric.blocks.cardinality import ONE_KEY, cardinality_entries
from p4fabric.blocks.windows import Window, window_near
from p4fabric.entries import Entry, EntrySet, default_entry, entry
from p4fabric.features.detection import KINDS, DetectionSettings, Kind
from p4fabric.readout.epochs import usual_epoch_ns
from p4fabric.switch import Switch
from p4fabric.topology import Port
from p4fabric.units import format_size, format_time

_BUCKETS = 64
_PORT_NUMBERS = 512
_UNIT_BYTES = 64
_MOST_UNITS = 2**24  # that Tofino's cells are sure to hold
_WINDOW_BITS = 500 * 1514 * 8
_HEAVY_SHARE = 0.5  # of its host's link
_QUIET_WINDOWS = 10  # without an alarm, after which an incident is over
_MOST_INCIDENTS = 10_000  # that are remembered of one switch
_PROTOCOLS = {6: "TCP", 17: "UDP"}


class _Alarm(NamedTuple):
    kind: int
    port: int
    src: int
    dst: int
    proto: int
    ports: int
    window: int


@cache
def _estimator() -> EntrySet:
    return EntrySet(cardinality_entries("attacks.distinct", _BUCKETS))


class Detection(App):
    def __init__(self, settings: DetectionSettings) -> None:
        self._settings = settings
        self._alarms: dict[str, asyncio.Queue[tuple[int, ...]]] = {}

    def _window(self, fabric: Fabric, switch: Switch) -> Window:
        """On slow links, a usual epoch would hold too few packets to tell anything."""
        slowest_bps = min(port.rate_bps for port in _host_ports(fabric, switch).values())
        filled_ns = min(_WINDOW_BITS * 10**9 // slowest_bps, 10**9)
        length_ns = self._settings.window or max(usual_epoch_ns(switch.capabilities), filled_ns)
        return window_near(length_ns, switch.capabilities.clock_tick_ns)

    def _heavy_units(self, port: Port, window: Window) -> int:
        """A count must stay well short of the next window's floor."""
        rate_bps = self._settings.heavy_rate or _HEAVY_SHARE * port.rate_bps
        units = round(rate_bps * window.length_ns / 8e9 / _UNIT_BYTES)
        return max(1, min(units, min(window.ticks, _MOST_UNITS) * 7 // 8))

    def _entries(self, port: Port, window: Window) -> Iterator[Entry]:
        settings, match = self._settings, {"port": port.number}
        if "heavy_hitter" in settings.kinds:
            limits = {"threshold": self._heavy_units(port, window)}
            limits["memory"] = min(window.ticks, _MOST_UNITS)
            yield entry("heavy_hitters.senders", match, "count", **limits)
        for kind, table, counter, keys in (
            ("port_scan", "scanners", port.number, settings.scan_ports),
            ("ntp_amplification", "victims", _PORT_NUMBERS + port.number, settings.ntp_sources),
        ):
            if kind in settings.kinds:
                threshold = keys * ONE_KEY - ONE_KEY // 2
                yield entry(f"attacks.{table}", match, "watch", slot=counter, threshold=threshold)

    async def install(self, fabric: Fabric) -> None:
        async def install(switch: Switch) -> None:
            if not (ports := _host_ports(fabric, switch)):
                return
            window = self._window(fabric, switch)
            self._alarms[switch.name] = await switch.subscribe("alarm_t")
            if {*self._settings.kinds} - {"heavy_hitter"}:
                await switch.install("detection estimator", _estimator())
            entries = [each for port in ports.values() for each in self._entries(port, window)]
            await switch.install("detection", entries)
            await switch.set_default(default_entry("detection.mode", "on", mask=window.mask))

        await fabric.on_each_switch(install)

    async def serve(self, fabric: Fabric) -> None:
        await fabric.on_each_switch(partial(self._listen, fabric))

    async def _listen(self, fabric: Fabric, switch: Switch) -> None:
        if not (ports := _host_ports(fabric, switch)):
            return
        window = self._window(fabric, switch)
        by_address = {int(fabric.topology.host_by_name[p.peer].ip): p for p in ports.values()}
        last_heard_ns: dict[Hashable, int] = {}  # the oldest first
        while True:
            alarm = _Alarm(*await self._alarms[switch.name].get())
            kind = dict(enumerate(KINDS, 1)).get(alarm.kind)
            is_inbound = kind == "ntp_amplification"
            port = by_address.get(alarm.dst) if is_inbound else ports.get(alarm.port)
            if kind is None or port is None:
                switch.counts["malformed_digests"] += 1
                continue
            incident = alarm._replace(window=0) if kind == "heavy_hitter" else (kind, port.number)
            now_ns, before_ns = fabric.now_ns(), last_heard_ns.pop(incident, None)
            last_heard_ns[incident] = now_ns
            if len(last_heard_ns) > _MOST_INCIDENTS:
                del last_heard_ns[next(iter(last_heard_ns))]
            if before_ns is None or now_ns - before_ns > _QUIET_WINDOWS * window.length_ns:
                detail = self._describe(kind, alarm, port, window)
                fabric.recorder.add(
                    "findings", time_ns=now_ns, kind=kind, place=port.peer, detail=detail
                )

    def _describe(self, kind: Kind, alarm: _Alarm, port: Port, window: Window) -> str:
        src, dst = IPv4Address(alarm.src), IPv4Address(alarm.dst)
        span = format_time(window.length_ns)
        if kind == "port_scan":
            return (
                f"{port.peer} sent SYNs to about {self._settings.scan_ports} ports or more "
                f"within {span}, the last of them from {src} to {dst}"
            )
        if kind == "ntp_amplification":
            return (
                f"{port.peer} was sent long NTP replies by about {self._settings.ntp_sources} "
                f"sources or more within {span}, such as {src}"
            )
        size = format_size(self._heavy_units(port, window) * _UNIT_BYTES)
        protocol = _PROTOCOLS.get(alarm.proto, f"protocol {alarm.proto}")
        return (
            f"{port.peer} sent {size} or more within {span} in one flow: "
            f"{protocol} from {src}:{alarm.ports >> 16} to {dst}:{alarm.ports & 0xFFFF}"
        )


def _host_ports(fabric: Fabric, switch: Switch) -> dict[int, Port]:
    ports = fabric.topology.ports[switch.name]
    return {n: port for n, port in ports.items() if port.peer in fabric.topology.host_by_name}
