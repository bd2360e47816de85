"""Registers through BF Runtime. Each pipe has its own, and a packet-out reaches only the CPU's.

What the pipes hold is joined as if one had seen all packets. That fails only for a flow that enters
FlowRadar by two pipes in one epoch, which then does not decode, and is marked so.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from p4fabric.pipeline import Pipeline
from p4fabric.tofino.bf_runtime import BfRuntime, Change, Fields
from p4fabric.tofino.bundle import PIPELINE_NAME

# As in p4src/tna/arch.p4.
_PAIRS = {"addresses": np.bitwise_xor, "identity": np.bitwise_xor, "sums": np.add}


class _Register(NamedTuple):
    table: str
    fields: list[str]
    join: np.ufunc


class PipeRegisters:
    def __init__(self, switch: BfRuntime, pipeline: Pipeline) -> None:
        self._switch = switch
        self._names = [register.preamble.name for register in pipeline.config.p4info.registers]

    async def read(self, row: str, start: int, count: int) -> NDArray[np.uint32]:
        keys, words = _keys(range(start, start + count)), []
        for table, fields, join in self._registers_of(row):
            await self._switch.synchronize(table)
            cells = await self._switch.read(table, keys, fields)
            by_pipe = np.array([[cell[field] for field in fields] for cell in cells], np.uint32)
            words.append(join.reduce(by_pipe, axis=2, dtype=np.uint32))
        return np.hstack(words)

    async def clear(self, row: str, indexes: Sequence[int]) -> None:
        keys = _keys(indexes)
        for table, fields, _ in self._registers_of(row):
            zeros = dict.fromkeys(fields, bytes(4))
            await self._switch.write(Change.MODIFY, table, *((key, zeros) for key in keys))

    def _registers_of(self, row: str) -> list[_Register]:
        """A sketch's row, which is one register on v1model, is three of pairs of words here."""
        if whole := self._find(row):
            join = np.bitwise_or if ".filter" in whole else np.add
            return [_Register(f"{PIPELINE_NAME}.{whole}", [f"{whole}.f1"], join)]
        pairs = {self._find(row.replace(".cells", f".{p}.cells")): j for p, j in _PAIRS.items()}
        if None in pairs:
            raise LookupError(f"{row!r} is not among the program's registers")
        return [
            _Register(f"{PIPELINE_NAME}.{name}", [f"{name}.first", f"{name}.second"], join)
            for name, join in pairs.items()
        ]

    def _find(self, end: str) -> str | None:
        return next((name for name in self._names if name.endswith(f".{end}")), None)


def _keys(indexes: Sequence[int]) -> list[Fields]:
    return [{"$REGISTER_INDEX": index.to_bytes(4)} for index in indexes]
