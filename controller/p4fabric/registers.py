"""Reading and clearing registers: in bulk where the target can, and by packets where not."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from p4fabric.commands import Op, Target
from p4fabric.switch import Switch

_WORD_BYTES = 4


@dataclass(frozen=True)
class RegisterGroup:
    """Registers that one command reaches at one index. `rows` is in the order of its reply."""

    target: Target
    rows: tuple[str, ...]
    cell_words: int
    cleared_too: tuple[str, ...] = ()

    async def read(self, switch: Switch, start: int, count: int) -> NDArray[np.uint32]:
        """32-bit words by row, cell and word, the least significant first."""
        if switch.capabilities.reads_registers:
            with switch.session() as client:
                rows = await client.read_registers(self.rows, start, count)
            words = np.frombuffer(bytearray().join(rows), "<u4")
            return words.reshape(len(self.rows), count, self.cell_words)
        size = len(self.rows) * self.cell_words * _WORD_BYTES
        replies = await switch.command(Op.READ, self.target, range(start, start + count), size)
        words = np.frombuffer(b"".join(reply.data[:size] for reply in replies), ">u4")
        by_cell = words.reshape(count, len(self.rows), self.cell_words)
        return np.ascontiguousarray(by_cell.transpose(1, 0, 2)[:, :, ::-1], np.uint32)

    async def clear(self, switch: Switch, indexes: Sequence[int]) -> None:
        """Zero the cells at these ascending indexes. Those between must be zero already."""
        if switch.capabilities.reads_registers:
            with switch.session() as client:
                count = indexes[-1] - indexes[0] + 1
                await client.clear_registers(self.rows + self.cleared_too, indexes[0], count)
        else:
            await switch.command(Op.CLEAR, self.target, indexes)
