"""The control plane's side of registers and meters."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from p4fabric_engine.native.records import Array
from p4fabric_engine.network.link import PS_PER_S
from p4fabric_engine.program.records import Meter, cell_bytes


class RegisterArray:
    """Untouched cells take no memory. `settle` makes the updates that the program has postponed."""

    def __init__(self, memory: Array[int], width: int, settle: Callable[[], None]) -> None:
        self.memory, self.width, self._settle = memory, width, settle
        self._cells: NDArray[np.uint8] = memory.values.reshape(-1, cell_bytes(width))
        self.size = len(self._cells)

    @property
    def cells(self) -> NDArray[np.uint8]:
        """A row of little-endian bytes for each cell."""
        self._settle()
        return self._cells

    def __getitem__(self, index: int) -> int:
        return int.from_bytes(self.cells[index].tobytes(), "little") % (1 << self.width)

    def __setitem__(self, index: int | slice, value: int) -> None:
        # NumPy fills with one byte many times faster than with a row.
        self.cells[index] = self._as_row(value) if value else 0

    def store(self, start: int, content: memoryview) -> None:
        """Set whole cells from `start` on. Bits beyond the width are dropped."""
        given = np.frombuffer(content, np.uint8).reshape(-1, self._cells.shape[1])
        mask = self._as_row((1 << self.width) - 1)
        np.bitwise_and(given, mask, out=self.cells[start : start + len(given)])

    def _as_row(self, value: int) -> NDArray[np.uint8]:
        return np.frombuffer(value.to_bytes(self._cells.shape[1], "little"), np.uint8)


class MeterRates(NamedTuple):
    """Rates are per second. All four are in the meter's unit, bytes or packets."""

    committed_rate: int
    committed_burst: int
    peak_rate: int
    peak_burst: int


def configure_meter(meter: Meter, rates: MeterRates | None) -> None:
    """Start with full buckets. A meter without rates finds every packet green."""
    meter.configured = rates is not None
    if rates:
        meter.committed.tokens = meter.committed.burst = rates.committed_burst
        meter.committed.tokens_per_ps = rates.committed_rate / PS_PER_S
        meter.peak.tokens = meter.peak.burst = rates.peak_burst
        meter.peak.tokens_per_ps = rates.peak_rate / PS_PER_S


def meter_rates(meter: Meter) -> MeterRates | None:
    if not meter.configured:
        return None
    committed, peak = meter.committed, meter.peak
    return MeterRates(
        round(committed.tokens_per_ps * PS_PER_S),
        round(committed.burst),
        round(peak.tokens_per_ps * PS_PER_S),
        round(peak.burst),
    )
