"""Each epoch, swaps every switch's two flowsets, then reads, decodes and clears the idle one."""

from functools import partial

import numpy as np

from p4fabric.app import App, Fabric
from p4fabric.commands import Target
from p4fabric.connection import SwitchUnreachableError
from p4fabric.entries import default_entry
from p4fabric.epochs import epoch_end_ns, usual_epoch_ns
from p4fabric.features.flow_radar import FlowRadarSettings
from p4fabric.flows.flowset import ROWS, decode_flowset, total_packets
from p4fabric.flows.sizing import cells_for, expected_flows
from p4fabric.registers import RegisterGroup
from p4fabric.salts import salt
from p4fabric.sketch import CELL_WORDS, LABEL, VALUE, Words, flow_columns
from p4fabric.switch import Switch
from p4fabric.workload import Workload

FLOWSET = RegisterGroup(
    Target.FLOWSET,
    tuple(f"flow_radar.row{row}.cells" for row in range(ROWS)),
    CELL_WORDS,
    cleared_too=tuple(f"flow_radar.filter{row}.cells" for row in range(ROWS)),
)


class FlowRadar(App):
    def __init__(self, settings: FlowRadarSettings, workload: Workload | None) -> None:
        self._settings = settings
        self._workload = workload
        self._epoch_ns = self._cells = 0

    async def install(self, fabric: Fabric) -> None:
        self._epoch_ns = self._settings.epoch or max(
            usual_epoch_ns(switch.capabilities) for switch in fabric.switches.values()
        )
        self._cells = self._settings.cells or cells_for(
            expected_flows(fabric.topology, self._workload, self._epoch_ns)
        )
        await fabric.on_each_switch(partial(self._open, bank=0))

    async def collect(self, fabric: Fabric) -> None:
        await fabric.on_each_switch(partial(self._collect, fabric))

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

    async def _collect(self, fabric: Fabric, switch: Switch) -> None:
        bank = opened_ns = 0
        running = True
        try:
            while running:
                running = await fabric.pause_until(epoch_end_ns(opened_ns, self._epoch_ns))
                await fabric.insist(switch, partial(self._open, switch, 1 - bank))
                closed_ns = fabric.now_ns()
                base = bank * self._cells
                sketch = await fabric.insist(
                    switch, partial(FLOWSET.read, switch, base, self._cells)
                )
                used = np.flatnonzero(sketch[:, :, VALUE].any(axis=0)) + base
                if len(used):
                    self._record(fabric, switch.name, sketch, opened_ns)
                bank, opened_ns = 1 - bank, closed_ns
                if len(used) and running:
                    await fabric.insist(switch, partial(FLOWSET.clear, switch, used.tolist()))
        except SwitchUnreachableError:
            fabric.mark_gap("flow_counts", switch.name, opened_ns, "unreachable")

    def _record(self, fabric: Fabric, switch: str, sketch: Words, opened_ns: int) -> None:
        flowset = decode_flowset(sketch, salt("flow_radar", switch))
        flows = flowset.flows
        fabric.recorder.extend(
            "flow_counts",
            {
                "epoch": [opened_ns // self._epoch_ns] * len(flows),
                "switch": [switch] * len(flows),
                **flow_columns(flows, proto=flows[:, LABEL]),
                "packets": flows[:, VALUE],
                "exact": [flowset.exact] * len(flows),
            },
        )
        if not flowset.exact:
            fabric.mark_gap("flow_counts", switch, opened_ns, "undecoded", total_packets(sketch))
