"""Turns on HPCC's per-hop stamps."""

from p4fabric.app import App, Fabric
from p4fabric.entries import default_entry, entry
from p4fabric.salts import salt
from p4fabric.switch import Switch
from p4fabric.topology import Topology

_MAX_SPEEDS = 16
_SWITCH_IDS = 2**12 - 1


def speed_classes(topology: Topology) -> tuple[int, ...]:
    """The link rates in bps, by the `speed` that a stamp gives for them."""
    rates = tuple(sorted({link.rate_bps for link in topology.links}))
    if len(rates) > _MAX_SPEEDS:
        raise ValueError(
            f"HPCC's stamp tells {_MAX_SPEEDS} link rates apart, and the topology has {len(rates)}"
        )
    return rates


def switch_ids(topology: Topology) -> dict[str, int]:
    """Distinct while they last, and scattered, so that two paths seldom have the same XOR."""
    scattered = sorted(range(1, _SWITCH_IDS + 1), key=lambda number: salt("hpcc", str(number)))
    return {name: scattered[index % _SWITCH_IDS] for index, name in enumerate(topology.switches)}


class Hpcc(App):
    def __init__(self, topology: Topology) -> None:
        self._speeds = speed_classes(topology)
        self._ids = switch_ids(topology)

    async def install(self, fabric: Fabric) -> None:
        async def install(switch: Switch) -> None:
            entries = [
                entry(
                    "hpcc.ports",
                    {"port": number},
                    "stamp",
                    switch_id=self._ids[switch.name],
                    speed=self._speeds.index(port.rate_bps),
                )
                for number, port in fabric.topology.ports[switch.name].items()
            ]
            await switch.install("hpcc", entries)
            await switch.set_default(default_entry("hpcc.mode", "on"))

        await fabric.on_each_switch(install)
