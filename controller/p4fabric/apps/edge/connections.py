"""Turns the edge on where hosts are, and tells of the connections that it could not follow."""

import math
from collections.abc import Mapping

import pyarrow as pa

from p4fabric.app import Fabric
from p4fabric.apps.drops import CounterReader
from p4fabric.apps.edge import WHOLE
from p4fabric.entries import Entry, default_entry, entry
from p4fabric.features.edge import AcdcSettings, RateLimiterSettings
from p4fabric.features.feature import JUMBO_FRAME_BYTES
from p4fabric.switch import Switch
from p4fabric.topology import Port

# As in p4src/edge/connections.p4.
_EVENTS = (
    "opened",
    "collided",
    "missed_handshake",
    "untracked_packet",
    "window_lowered",
    "ece_set",
)
_TROUBLES = {
    "collided": "found the edge's table full",
    "missed_handshake": "began before the edge saw them",
}
_LINGER_LATENCIES = 200  # 10 ms in a simulation


def _link_bytes(port: Port) -> int:
    """What can be in flight between a switch and its host."""
    return min(2**30, round(port.rate_bps / 8e9 * 2 * port.delay_ns) + JUMBO_FRAME_BYTES)


class Connections(CounterReader):
    tables: Mapping[str, pa.Schema] = {
        "edge": pa.schema({"switch": pa.string(), "event": pa.string(), "count": pa.int64()})
    }

    def __init__(self, acdc: AcdcSettings | None, limiters: RateLimiterSettings | None) -> None:
        super().__init__("edge", "edge_events", dict(enumerate(_EVENTS)))
        self._acdc, self._limiters = acdc, limiters
        self._first_seen_ns: dict[tuple[str, str], int] = {}

    async def install(self, fabric: Fabric) -> None:
        topology = fabric.topology

        async def install(switch: Switch) -> None:
            tenants = list(
                self._limiters.tenants_at(topology, switch.name) if self._limiters else ()
            )
            entries = []
            for number, port in topology.ports[switch.name].items():
                if port.peer in topology.host_by_name:
                    match, link_bytes = {"port": number}, _link_bytes(port)
                    entries.append(entry("edge.entrances", match, "edge.enter"))
                    entries.append(entry("edge.exits", match, "edge.leave", link_bytes=link_bytes))
            if entries and (self._acdc or tenants):
                await switch.install("edge", entries)
                await switch.set_default(self._mode(switch, bool(tenants)))

        await fabric.on_each_switch(install)

    def _mode(self, switch: Switch, has_tenants: bool) -> Entry:
        acdc, limiters, target = self._acdc, self._limiters, switch.capabilities
        both = [each for each in (acdc, limiters) if each]
        spring = limiters if limiters and has_tenants and "spring" in limiters.kinds else None
        idle_ns = max(each.idle_timeout for each in both)
        linger_ns = min(idle_ns, _LINGER_LATENCIES * target.control_latency_ns)
        return default_entry(
            "edge.mode",
            "edge.on",
            mask=max(each.connections for each in both) // 2 - 1,
            idle_ticks=min(2**46, math.ceil(idle_ns / target.clock_tick_ns)),
            linger_ticks=math.ceil(linger_ns / target.clock_tick_ns),
            least_acdc=acdc.min_segments if acdc else 0,
            police=int(bool(acdc and acdc.police)),
            has_tenants=int(has_tenants),
            least_spring=spring.min_segments if spring else 0,
            beta=round(spring.beta * WHOLE) if spring else 0,
        )

    def record(self, fabric: Fabric, switch: str, name: str, count: int) -> None:
        fabric.recorder.revise("edge", (switch, name), switch=switch, event=name, count=count)
        if name in _TROUBLES:
            fabric.recorder.revise(
                "findings",
                ("edge", switch, name),
                time_ns=self._first_seen_ns.setdefault((switch, name), fabric.now_ns()),
                kind="unenforced",
                place=switch,
                detail=f"{count:,} ends of TCP connections {_TROUBLES[name]}, and were left alone",
            )
