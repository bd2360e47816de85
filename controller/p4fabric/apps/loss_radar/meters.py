"""LossRadar's tables and registers on the switches."""

import asyncio
from collections.abc import Iterator
from itertools import product

from p4fabric.app import Fabric
from p4fabric.commands import Target
from p4fabric.entries import Entry, default_entry, entry
from p4fabric.loss.digest import Counts
from p4fabric.loss.plan import ROWS, Plan, Region
from p4fabric.readout.registers import RegisterGroup
from p4fabric.sketch import CELL_WORDS, Words
from p4fabric.switch import Switch

_COUNTS = RegisterGroup(
    Target.LOSS_COUNTS,
    tuple(f"{name}.packets.totals" for name in ("dequeued", "sent", "arrived", "passed")),
    cell_words=1,
)
_DIGESTS = {
    name: RegisterGroup(target, tuple(f"{name}.row{row}.cells" for row in range(ROWS)), CELL_WORDS)
    for name, target in (
        ("upstream", Target.UPSTREAM_METER),
        ("downstream", Target.DOWNSTREAM_METER),
        ("egress", Target.EGRESS_METER),
    )
}


_METER_MACS = 0x02FAB1 << 24  # as in p4src/diagnosis.p4
_QUEUE_BITS = 5


def slot(port: int, bank: int) -> int:
    return port << 1 | bank


def meter_entries(plan: Plan) -> Iterator[tuple[str, Entry]]:
    """Each with the switch that it is for."""
    deployment = plan.deployment
    for link, regions in plan.regions.items():
        for region, bank in product(regions, (0, 1)):
            table, match = f"{region.meter.name}.regions", {"slot": slot(region.port, bank)}
            cells = {"base": region.start(bank), "mask": region.cells - 1}
            yield region.meter.switch, entry(table, match, "region", **cells)
        if link.peer in deployment.topology.host_by_name:
            yield link.node, entry("loss_radar.host_ports", {"port": link.number})
    for number, (link, spares) in enumerate(deployment.spare_ports.items()):
        mac = _METER_MACS + (number << _QUEUE_BITS)
        yield link.node, entry("box_entrance.ports", {"port": link.number}, "name_meter", mac=mac)
        for way_out in deployment.boxes[link.peer].exits:
            match = {"port": way_out.peer_number, "mac": mac >> _QUEUE_BITS}
            spare = spares[way_out.peer]
            yield way_out.peer, entry("box_exit.meters", match, "count_under", spare_port=spare)


async def open_bank(switch: Switch, bank: int) -> None:
    await switch.set_default(default_entry("telemetry.loss_radar.mode", "on", bank=bank))


class Meters:
    """Reads the switches. Neighbours want the same counts at the same time, and share a read."""

    def __init__(self, fabric: Fabric, plan: Plan) -> None:
        self._fabric = fabric
        self._last_ports: dict[str, int] = {}
        for region in (region for regions in plan.regions.values() for region in regions):
            switch = region.meter.switch
            self._last_ports[switch] = max(self._last_ports.get(switch, 0), region.port)
        self._latest: dict[str, tuple[int, asyncio.Task[list[Counts]]]] = {}

    async def counts(self, switch: str, after_ns: int) -> list[Counts]:
        """By slot: `sent` and `dequeued` of what leaves there, and the rest of what enters."""
        latest = self._latest.get(switch)
        if not latest or latest[0] < after_ns or (latest[1].done() and latest[1].exception()):
            latest = self._fabric.now_ns(), asyncio.create_task(self._read_counts(switch))
            self._latest[switch] = latest
        return await latest[1]

    async def _read_counts(self, switch: str) -> list[Counts]:
        slots = slot(self._last_ports[switch] + 1, 0)
        words = await _COUNTS.read(self._fabric.switches[switch], 0, slots)
        dequeued, sent, arrived, passed = words[:, :, 0].tolist()
        return list(map(Counts, sent, dequeued, arrived, passed))

    async def digest(self, region: Region, bank: int) -> Words:
        switch = self._fabric.switches[region.meter.switch]
        return await _DIGESTS[region.meter.name].read(switch, region.start(bank), region.cells)
