"""Turns on RCP or XCP in every switch. They then run without the controller."""

from functools import cache

from p4fabric.app import App, Fabric
from p4fabric.blocks.arithmetic import LogTables
from p4fabric.blocks.cardinality import ONE_KEY, cardinality_entries
from p4fabric.blocks.curves import MAX_WORD, curve_entries
from p4fabric.blocks.windows import window_near
from p4fabric.entries import EntrySet, default_entry, entry
from p4fabric.feedback import FeedbackPlan
from p4fabric.switch import Switch

_BUCKETS = 64
_IDLE_INTERVALS = 4
_DEPTH_BITS, _DEPTH_LEADING_BITS = 19, 6
_KBPS_PER_BYTE_PER_NS = 8e6
_GAIN = 1 / 2  # the switch leaves it to the tables
_WHOLE_SHARE = 2**16


@cache
def _tables(plan: FeedbackPlan, interval_ns: float, unit_bytes: int) -> EntrySet:
    logs, to_kbps = LogTables.for_error(plan.error), _GAIN * _KBPS_PER_BYTE_PER_NS
    entries = curve_entries(
        f"{plan.kind}.port_load.depth_bytes",
        lambda depth: min(depth * unit_bytes, MAX_WORD // 4),
        _DEPTH_BITS,
        _DEPTH_LEADING_BITS,
    )
    if plan.kind == "rcp":
        entries += cardinality_entries("rcp.flows", _BUCKETS)
        entries += logs.quotient_entries("rcp.per_flow", to_kbps / interval_ns * ONE_KEY)
    else:
        entries += logs.quotient_entries("xcp.per_flow", to_kbps)
        entries += logs.quotient_entries("xcp.per_byte", _GAIN * _WHOLE_SHARE)
        entries += logs.product_entries("xcp.of_rate", 1 / _WHOLE_SHARE)
    return EntrySet(entries)


class Feedback(App):
    def __init__(self, plan: FeedbackPlan) -> None:
        self._plan = plan

    async def install(self, fabric: Fabric) -> None:
        kind = self._plan.kind

        async def install(switch: Switch) -> None:
            capabilities = switch.capabilities
            window = window_near(self._plan.interval_ns, capabilities.clock_tick_ns)
            ports = [
                entry(
                    f"{kind}.port_load.ports",
                    {"port": number},
                    "measure",
                    rate_kbps=min(max(1, port.rate_bps // 1000), MAX_WORD),
                    interval_bytes=min(int(port.rate_bps * window.length_ns / 8e9), MAX_WORD // 4),
                    mask=window.mask,
                    idle=MAX_WORD & -(_IDLE_INTERVALS * window.ticks),
                )
                for number, port in fabric.topology.ports[switch.name].items()
            ]
            tables = _tables(self._plan, window.length_ns, capabilities.queue_unit_bytes)
            await switch.install("feedback tables", tables)
            await switch.install("feedback ports", ports)
            interval_ns = min(round(window.length_ns), MAX_WORD)
            await switch.set_default(default_entry(f"{kind}.mode", "on", interval_ns=interval_ns))

        await fabric.on_each_switch(install)
