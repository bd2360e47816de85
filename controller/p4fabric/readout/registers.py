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
        if access := switch.registers:
            with switch.session():
                return np.array([await access.read(row, start, count) for row in self.rows])
        if switch.capabilities.reads_registers:
            with switch.session() as client:
                rows = await client.read_registers(self.rows, start, count)
            cells = np.frombuffer(bytearray().join(rows), "<u4")
            return cells.reshape(len(self.rows), count, self.cell_words)
        indexes = range(start, start + count)
        paired = self.rows[0].replace(".cells", ".sums.cells")
        if self.cell_words == 1 or not switch.pipeline.has("registers", paired):
            words = (await self._ask(switch, Op.READ, indexes, self.cell_words))[:, :, ::-1]
        else:
            # Tofino keeps a cell as pairs of words, and gives one word of each pair at a time.
            pairs, ops = self.cell_words // 2, (Op.READ, Op.READ_REST)
            words = np.stack([await self._ask(switch, op, indexes, pairs) for op in ops], axis=3)
        return np.ascontiguousarray(words, np.uint32).reshape(len(self.rows), count, -1)

    async def _ask(
        self, switch: Switch, op: Op, indexes: range, row_words: int
    ) -> NDArray[np.uint32]:
        """By row, cell and word, in a reply's order."""
        size = len(self.rows) * row_words * _WORD_BYTES
        replies = await switch.command(op, self.target, indexes, size)
        words = np.frombuffer(b"".join(reply.data[:size] for reply in replies), ">u4")
        return words.reshape(len(indexes), len(self.rows), row_words).transpose(1, 0, 2)

    async def clear(self, switch: Switch, indexes: Sequence[int]) -> None:
        """Zero the cells at these ascending indexes. Those between must be zero already."""
        if access := switch.registers:
            with switch.session():
                for row in self.rows + self.cleared_too:
                    await access.clear(row, indexes)
        elif switch.capabilities.reads_registers:
            with switch.session() as client:
                count = indexes[-1] - indexes[0] + 1
                await client.clear_registers(self.rows + self.cleared_too, indexes[0], count)
        else:
            await switch.command(Op.CLEAR, self.target, indexes)
