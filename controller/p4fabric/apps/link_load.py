"""Reads how many bytes have left each port, once a period."""

import math
from collections.abc import Mapping
from functools import partial

import pyarrow as pa

from p4fabric.app import App, Fabric
from p4fabric.connection import SwitchUnreachableError
from p4fabric.entries import default_entry
from p4fabric.readout.epochs import epoch_end_ns
from p4fabric.switch import Switch

_COUNTER = "link_load.sent.bytes"
_LATENCIES_PER_PERIOD = 1000
_LONGEST_PERIOD_NS = 10**9
# A large fabric is read less often, or its rows would crowd all others out of a store.
_PORTS_PER_PERIOD, _LONGEST_STRETCH = 500, 20

_SCHEMA = pa.schema(
    {
        "time_ns": pa.int64(),
        "until_ns": pa.int64(),
        "node": pa.string(),
        "peer": pa.string(),
        "bytes": pa.int64(),
    }
)


class LinkLoad(App):
    tables: Mapping[str, pa.Schema] = {"link_load": _SCHEMA}

    def __init__(self, period_ns: int | None) -> None:
        self._period_ns = period_ns

    async def install(self, fabric: Fabric) -> None:
        enable = default_entry("link_load.mode", "on")
        await fabric.on_each_switch(lambda switch: switch.set_default(enable))

    async def collect(self, fabric: Fabric) -> None:
        ports = sum(len(fabric.topology.ports[name]) for name in fabric.switches)
        stretch = min(math.ceil(ports / _PORTS_PER_PERIOD), _LONGEST_STRETCH)
        await fabric.on_each_switch(partial(self._poll, fabric, stretch))

    async def _poll(self, fabric: Fabric, stretch: int, switch: Switch) -> None:
        """The first reading is only a base, as the switch may have counted for long before."""
        period_ns = self._period_ns or stretch * min(
            _LATENCIES_PER_PERIOD * switch.capabilities.control_latency_ns, _LONGEST_PERIOD_NS
        )
        ports = fabric.topology.ports[switch.name]
        before: Mapping[int, int] | None = None
        before_ns, is_last = 0, False
        while True:
            asked_ns = fabric.now_ns()
            try:
                with switch.session() as client:
                    counts = await client.read_counter(_COUNTER, ports, "byte_count")
            except SwitchUnreachableError:
                # The next reading will cover this period too, if there is one.
                if is_last:
                    fabric.mark_gap("link_load", switch.name, before_ns, "unreachable")
            else:
                read_ns = (asked_ns + fabric.now_ns()) // 2
                if before and any(counts[number] < before[number] for number in ports):
                    fabric.mark_gap("link_load", switch.name, before_ns, "restart")
                elif before:
                    columns = {
                        "time_ns": [before_ns] * len(ports),
                        "until_ns": [read_ns] * len(ports),
                        "node": [switch.name] * len(ports),
                        "peer": [port.peer for port in ports.values()],
                        "bytes": [counts[number] - before[number] for number in ports],
                    }
                    fabric.recorder.extend("link_load", columns)
                before, before_ns = counts, read_ns
            if is_last:
                return
            is_last = not await fabric.pause_until(epoch_end_ns(fabric.now_ns(), period_ns))
