"""CounterDecode: the packets of each flow at one switch, once the flows themselves are known.

Each cell is an equation in its flows' counts. The paper hands all of them to LSQR, starting from a
neighbour's counts. But most counts equal the neighbour's, so the residual is a sketch of the few
differences, and peels: a cell is off by one flow alone if its check is off by that flow's check
times as much. A rare wrong guess is one more difference, which the flow's other cells undo.
LSQR is left for flowsets in which most counts differ.
"""

import numpy as np

from p4fabric.flows.flowset import CHECK_SHIFT
from p4fabric.sketch import TALLY, VALUE, Indexes, Words, compiled

_PATIENCE_SWEEPS = 3
_LSQR_ITERATIONS = (32, 128, 512, 2048)


@compiled
def _shift(residual: Words, cells: Indexes, flow: int, check: int, packets: int) -> None:
    for row in range(cells.shape[1]):
        residual[cells[flow, row], 0] -= packets
        residual[cells[flow, row], 1] -= packets * check << CHECK_SHIFT


@compiled
def _shift_all(residual: Words, cells: Indexes, checks: Words, packets: Words) -> None:
    for flow in range(len(cells)):
        _shift(residual, cells, flow, checks[flow], packets[flow])


@compiled
def _sweep(
    residual: Words, cells: Indexes, checks: Words, packets: Words, ids: Indexes, hints: Words
) -> None:
    for flow in range(len(cells)):
        check = checks[flow]
        if packets[flow] == 0 and hints[ids[flow]] != 0:
            packets[flow] = hints[ids[flow]]
            _shift(residual, cells, flow, check, packets[flow])
        for row in range(cells.shape[1]):
            off_by = residual[cells[flow, row], 0]
            expected = np.uint32(off_by * check << CHECK_SHIFT)
            if not (off_by != 0) & (residual[cells[flow, row], 1] == expected):
                continue
            # Two flows of a cell may have one check, so a change must mend more than it spoils.
            gain = 0
            for other in range(cells.shape[1]):
                cell = cells[flow, other]
                gain += (residual[cell, 0] == off_by) & (residual[cell, 1] == expected)
                gain -= (residual[cell, 0] == 0) & (residual[cell, 1] == 0)
            if gain > 0:
                packets[flow] += off_by
                hints[ids[flow]] = packets[flow]
                _shift(residual, cells, flow, check, off_by)


class Equations:
    """`ids` number the flows among those of all switches. `packets` is the best guess so far."""

    def __init__(self, table: Words, cells: Indexes, checks: Words, ids: Indexes) -> None:
        self.cells, self._checks, self._ids = cells, checks, ids
        self.packets = np.zeros(len(ids), np.uint32)
        summed_checks = table[..., TALLY].ravel() >> CHECK_SHIFT << CHECK_SHIFT
        self._residual = np.column_stack([table[..., VALUE].ravel(), summed_checks])

    @property
    def unmet(self) -> int:
        return int(np.count_nonzero(self._residual))

    def sweep(self, hints: Words) -> None:
        """Start each new flow from its hint, and correct it. A correction is the next hint."""
        _sweep(self._residual, self.cells, self._checks, self.packets, self._ids, hints)

    def solve_by_least_squares(self, hints: Words) -> None:
        """LSQR need only get a fraction of the counts right, and sweeps do the rest."""
        from scipy.sparse import csc_array
        from scipy.sparse.linalg import lsqr

        flows, rows = self.cells.shape
        if flows > len(self._residual):
            return
        columns = (np.ones(self.cells.size), self.cells.ravel(), np.arange(flows + 1) * rows)
        matrix = csc_array(columns, shape=(len(self._residual), flows))
        start = self.packets.copy()
        target = self._residual[:, 0].astype(np.int32).astype(float)
        change = np.zeros(flows)
        for iterations in _LSQR_ITERATIONS:
            change = lsqr(matrix, target, atol=1e-12, btol=1e-12, iter_lim=iterations, x0=change)[0]
            guess = start + np.rint(change).astype(np.int64).astype(np.uint32)
            _shift_all(self._residual, self.cells, self._checks, guess - self.packets)
            self.packets = guess
            sweep_together([self], hints)
            if not self.unmet:
                return


def sweep_together(switches: list[Equations], hints: Words) -> None:
    """Until every equation holds, or sweeps have stopped helping."""
    fewest, idle_sweeps = np.inf, 0
    while switches and idle_sweeps < _PATIENCE_SWEEPS:
        for equations in switches:
            equations.sweep(hints)
        unmet = [equations.unmet for equations in switches]
        switches = [equations for equations, left in zip(switches, unmet, strict=True) if left]
        idle_sweeps = 0 if sum(unmet) < fewest else idle_sweeps + 1
        fewest = min(fewest, sum(unmet))
