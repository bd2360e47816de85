"""Sets up trials.p4 by each switch's name, which is keys-COUNT or logs-BITS-LEADING_BITS."""

import asyncio

import pyarrow as pa

from p4fabric.app import App, Fabric
from p4fabric.blocks.arithmetic import LogTables
from p4fabric.blocks.cardinality import cardinality_entries
from p4fabric.entries import default_entry
from p4fabric.switch import Switch

_BUCKETS = 256
_COLUMNS = ("a", "b", "dividend", "answer", "quotient")
_TABLES = {"trials": pa.schema({"switch": pa.string(), **dict.fromkeys(_COLUMNS, pa.int64())})}


class Trials(App):
    tables = _TABLES

    def __init__(self) -> None:
        self._answers: dict[str, asyncio.Queue[tuple[int, ...]]] = {}

    async def install(self, fabric: Fabric) -> None:
        await fabric.on_each_switch(self._install)

    async def _install(self, switch: Switch) -> None:
        kind, *numbers = switch.name.split("-")
        if kind == "keys":
            entries = cardinality_entries("distinct", _BUCKETS)
            mode = default_entry("mode", "count", keys=int(numbers[0]))
        else:
            bits, leading_bits = map(int, numbers)
            logs = LogTables(leading_bits, bits)
            entries = logs.product_entries("multiply") + logs.quotient_entries("divide")
            most = {"most_factor": 2 ** (bits // 2) - 1, "most_dividend": 2**bits - 1}
            mode = default_entry("mode", "calculate", **most)
        await switch.install("trials", entries)
        await switch.set_default(mode)
        self._answers[switch.name] = await switch.subscribe("trial_t")

    async def collect(self, fabric: Fabric) -> None:
        await fabric.stopping.wait()
        for name, queue in self._answers.items():
            rows = [queue.get_nowait() for _ in range(queue.qsize())]
            columns = dict(zip(_COLUMNS, zip(*rows, strict=True), strict=True))
            fabric.recorder.extend("trials", {"switch": [name] * len(rows), **columns})
