"""Sets each port's ECN threshold from its rate."""

from p4fabric.app import App, Fabric
from p4fabric.connection import Capabilities
from p4fabric.entries import entry
from p4fabric.switch import Switch

_UNIT_BYTES = {"cells": 80, "packets": 1500}
# 30 KB at 10 Gb/s, and in proportion above. Slower ports need as many packets to stay busy.
_THRESHOLD_NS = 24_000
_MIN_THRESHOLD_BYTES = 30_000


def threshold(rate_bps: int, capabilities: Capabilities) -> int:
    """In the target's unit of queue depth."""
    threshold_bytes = max(rate_bps * _THRESHOLD_NS // (8 * 10**9), _MIN_THRESHOLD_BYTES)
    return threshold_bytes // _UNIT_BYTES[capabilities.queue_unit]


class Ecn(App):
    async def install(self, fabric: Fabric) -> None:
        async def install(switch: Switch) -> None:
            entries = [
                entry(
                    "ecn.thresholds",
                    {"port": number},
                    "mark_from",
                    depth=threshold(port.rate_bps, switch.capabilities),
                )
                for number, port in fabric.topology.ports[switch.name].items()
            ]
            await switch.install("ecn", entries)

        await fabric.on_each_switch(install)
