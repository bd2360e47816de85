"""Each epoch, swaps every switch's two flowsets, then reads, decodes and clears the idle one."""

import asyncio
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np

from p4fabric.app import App, Fabric
from p4fabric.apps.drops import DROP_COUNTER, DropReason
from p4fabric.apps.flow_radar.analyzer import FLOW_LOSSES, Analyzer
from p4fabric.apps.flow_radar.collector import Collector
from p4fabric.apps.flow_radar.records import Readout
from p4fabric.commands import Target
from p4fabric.connection import SwitchUnreachableError
from p4fabric.decoding import FallenBehindError
from p4fabric.entries import default_entry
from p4fabric.features.flow_radar import FlowRadarSettings
from p4fabric.flows.flowset import ROWS, Decoded, Flowset, decode_flowset, total_packets
from p4fabric.flows.sizing import cells_for, expected_flows
from p4fabric.readout.desk import Desk
from p4fabric.readout.epochs import LAG_EPOCHS, usual_epoch_ns
from p4fabric.readout.registers import RegisterGroup
from p4fabric.salts import salt
from p4fabric.sketch import CELL_WORDS, Words
from p4fabric.switch import Switch
from p4fabric.workload import Workload

FILTER = RegisterGroup(
    Target.FLOW_FILTER, tuple(f"flow_radar.filter{row}.cells" for row in range(ROWS)), 1
)
TABLE = RegisterGroup(
    Target.FLOWSET,
    tuple(f"flow_radar.row{row}.cells" for row in range(ROWS)),
    CELL_WORDS,
    cleared_too=FILTER.rows,
)


class FlowRadar(App):
    tables = {"flow_losses": FLOW_LOSSES}  # noqa: RUF012

    def __init__(self, settings: FlowRadarSettings, workload: Workload | None) -> None:
        self._settings = settings
        self._workload = workload
        self._epoch_ns = self._cells = 0

    async def install(self, fabric: Fabric) -> None:
        self._epoch_ns = self._settings.epoch or max(
            usual_epoch_ns(switch.capabilities) for switch in fabric.switches.values()
        )
        wanted = self._settings.cells or cells_for(
            self._settings.flows or expected_flows(fabric.topology, self._workload, self._epoch_ns)
        )
        rows = (s.pipeline.register_size("flow_radar.row0") for s in fabric.switches.values())
        self._cells = min(wanted, min(rows) // 2)  # a row holds two banks
        fabric.recorder.expect_lag(LAG_EPOCHS * self._epoch_ns)
        await fabric.on_each_switch(partial(self._open, bank=0))
        # Loading the decoder holds up the event loop, which must not happen once time runs.
        decode_flowset(np.zeros((ROWS, 1, CELL_WORDS), np.uint32), 0)

    async def collect(self, fabric: Fabric) -> None:
        desk = Desk(fabric, self.tables)
        analyzer = Analyzer(
            desk,
            self._epoch_ns,
            loss_findings=self._settings.loss_findings is not False,
            sees_whole_flows=bool(self._workload),
        )

        async def read_all() -> None:
            await fabric.on_each_switch(partial(self._collect, fabric, collector))
            collector.finish()

        with closing(Collector(fabric, desk, analyzer, self._settings.ipfix)) as collector:
            await asyncio.gather(read_all(), collector.run())

    async def _open(self, switch: Switch, bank: int) -> None:
        await switch.set_default(
            default_entry(
                "flow_radar.mode",
                "on",
                base=bank * self._cells,
                mask=self._cells - 1,
                salt=salt("flow_radar", switch.name),
            )
        )

    async def _collect(self, fabric: Fabric, collector: Collector, switch: Switch) -> None:
        """Every step can be repeated, and a bank is cleared only once it has been read."""
        insist = partial(fabric.insist, switch)
        bank = epoch = start_ns = expired = lapses = 0
        running = True
        try:
            while running:
                if lapses != switch.lapses:
                    lapses = switch.lapses
                    opened_ns, expired = await fabric.insist(
                        switch, partial(self._wipe, fabric, switch)
                    )
                    fabric.mark_gap("flow_counts", switch.name, start_ns, "restart")
                    collector.give_up(switch.name, "restart")
                    bank, start_ns = 0, opened_ns
                    epoch = max(epoch, fabric.now_ns() // self._epoch_ns)
                running = await fabric.pause_until((epoch + 1) * self._epoch_ns)
                asked_ns = fabric.now_ns()
                await insist(partial(self._open, switch, 1 - bank))
                end_ns = fabric.now_ns()
                base = bank * self._cells
                table = await fabric.insist(switch, partial(TABLE.read, switch, base, self._cells))
                used = np.flatnonzero(table.max(axis=0)) // CELL_WORDS + base
                nothing = Decoded(table[0, :0].copy(), exact=True)
                readout = Readout(switch.name, epoch, start_ns, asked_ns, end_ns, nothing)
                if len(used):
                    readout = await fabric.insist(
                        switch, partial(self._decode, fabric, switch, readout, table, base, expired)
                    )
                    expired += readout.expired_packets
                if lapses != switch.lapses:
                    continue
                bank, start_ns = 1 - bank, asked_ns
                epoch = max(epoch + 1, end_ns // self._epoch_ns)
                collector.add(readout, next_epoch=epoch)
                if len(used) and running:
                    await insist(partial(self._clear, switch, np.unique(used).tolist()))
        except SwitchUnreachableError:
            reason = "unreachable"
        else:
            reason = "restart" if lapses != switch.lapses else ""
        if reason:
            fabric.mark_gap("flow_counts", switch.name, start_ns, reason)
            collector.give_up(switch.name, reason)

    async def _wipe(self, fabric: Fabric, switch: Switch) -> tuple[int, int]:
        """What the banks hold may have been recorded already, or be only part of an epoch.

        Returns when bank 0 was opened afresh, and how many packets have ever expired.
        """
        for bank in (0, 1):
            opened_ns, base = fabric.now_ns(), bank * self._cells
            await self._open(switch, 1 - bank)
            table = await TABLE.read(switch, base, self._cells)
            if len(used := np.flatnonzero(table.any(axis=(0, 2))) + base):
                await self._clear(switch, used.tolist())
        drops = await switch.read_counter(DROP_COUNTER, [DropReason.TTL_EXPIRED])
        return opened_ns, drops[DropReason.TTL_EXPIRED]

    async def _decode(
        self,
        fabric: Fabric,
        switch: Switch,
        readout: Readout,
        table: Words,
        base: int,
        expired_before: int,
    ) -> Readout:
        """The filter is read only if neighbours will have to help."""
        own_salt = salt("flow_radar", switch.name)
        try:
            with fabric.decoder.holding(table.nbytes):
                decoded = await fabric.decoder.decode(partial(decode_flowset, table, own_salt))
        except FallenBehindError:
            readout = readout.shed(total_packets(table))
        else:
            readout = replace(readout, decoded=decoded)
            if not decoded.exact:
                words = await FILTER.read(switch, base, self._cells)
                readout = replace(readout, flowset=Flowset(table, words[..., 0], own_salt))
        drops = await switch.read_counter(DROP_COUNTER, [DropReason.TTL_EXPIRED])
        expired = drops[DropReason.TTL_EXPIRED] - expired_before
        return replace(readout, expired_packets=expired)

    async def _clear(self, switch: Switch, indexes: list[int]) -> None:
        await TABLE.clear(switch, indexes)
        if not switch.capabilities.reads_registers:
            # Commands keep their order, so no repeated one can now reach the bank once it is open.
            await TABLE.read(switch, indexes[0], 1)
