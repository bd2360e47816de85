"""Finds every lost packet: where, which, and why."""

from collections import defaultdict
from functools import partial

from p4fabric.app import App, Fabric
from p4fabric.apps.loss_radar.batches import BatchCollector
from p4fabric.apps.loss_radar.meters import Meters, open_bank, region_entries
from p4fabric.apps.loss_radar.reporter import Reporter
from p4fabric.entries import Entry, default_entry
from p4fabric.features.loss_radar import LossRadarSettings
from p4fabric.loss.plan import Plan, make_plan
from p4fabric.switch import Switch
from p4fabric.workload import Workload


class LossRadar(App):
    _plan: Plan

    def __init__(self, settings: LossRadarSettings, workload: Workload | None) -> None:
        self._settings = settings
        self._workload = workload

    async def install(self, fabric: Fabric) -> None:
        farthest = max(
            (switch.capabilities for switch in fabric.switches.values()),
            key=lambda target: (not target.reads_registers, target.control_latency_ns),
        )
        self._plan = make_plan(fabric.topology, farthest, self._workload, self._settings)
        entries: dict[str, list[Entry]] = defaultdict(list)
        for regions in self._plan.regions.values():
            for region in regions:
                entries[region.meter.switch] += region_entries(region)

        async def install(switch: Switch) -> None:
            await switch.install("loss radar", entries[switch.name])
            await switch.set_default(default_entry("departure.loss_radar.mode", "on"))

        # Every switch must be ready to count and remove tags before any adds one.
        await fabric.on_each_switch(install)
        await fabric.on_each_switch(partial(open_bank, bank=0))

    async def collect(self, fabric: Fabric) -> None:
        meters = Meters(fabric)
        reporter = Reporter(fabric, self._plan.epoch_ns)
        await fabric.on_each_switch(
            lambda switch: BatchCollector(fabric, switch, self._plan, meters, reporter).run()
        )
        await reporter.finish()
